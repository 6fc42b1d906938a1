"""Neural networks in Keras 3 on JAX. Both come from the optional extra `deep` and are imported on first use."""

import os
import threading
from importlib.util import find_spec
from typing import Any

from ....errors import InputError

INSTALL_HINT = "In StayCourse's clone, run: pip install '.[deep]'"
_BACKEND_VARIABLE = "KERAS_BACKEND"
_IMPORT_LOCK = threading.Lock()


def is_installed() -> bool:
    return all(find_spec(name) for name in ("keras", "jax"))


def require_installed(required_by: str) -> None:
    if not is_installed():
        raise InputError(f"{required_by} needs Keras and JAX, which are optional. {INSTALL_HINT}")


def load_keras() -> Any:
    """Return Keras on JAX, leaving KERAS_BACKEND as it was.

    Raises `InputError` if Keras or JAX is not installed, or this process has imported Keras on another backend.
    """
    require_installed("A model with a neural network")
    with _IMPORT_LOCK:
        # Keras takes its backend from the environment, once, at import.
        original_backend = os.environ.get(_BACKEND_VARIABLE)
        os.environ[_BACKEND_VARIABLE] = "jax"
        try:
            import keras
        finally:
            if original_backend is None:
                del os.environ[_BACKEND_VARIABLE]
            else:
                os.environ[_BACKEND_VARIABLE] = original_backend
    if (backend := keras.config.backend()) != "jax":
        raise InputError(
            f"Neural networks need Keras's backend 'jax', but this process has imported Keras with '{backend}'. "
            f"Set {_BACKEND_VARIABLE}=jax before importing it, or run StayCourse in another process."
        )
    return keras
