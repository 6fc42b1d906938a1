"""StayCourse on data frames: `check`, `train`, `load` and `score`. docs/python.md has examples.

In the wheel this is staycourse/__init__.py. In a checkout, `__path__` makes it the same package.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from staycourse.core.api import InputError, Model, ScoringWarning, check, load, score, train

__all__ = ["InputError", "Model", "ScoringWarning", "check", "load", "score", "train"]
__path__ = [str(Path(__file__).parent)]


def __getattr__(name: str) -> Any:
    # Imported lazily, because the command line also starts here and --help must be fast.
    if name not in __all__:
        raise AttributeError(f"module 'staycourse' has no attribute '{name}'")
    return getattr(import_module("staycourse.core.api"), name)


def __dir__() -> list[str]:
    return __all__
