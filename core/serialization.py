"""The base class of every model that is serialized as TOML or JSON."""

import tomllib
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import InputError, format_validation_error

_BY_STORED_KEY: dict[str, Any] = {"by_name": False}


class FrozenModel(BaseModel):
    """An immutable model that rejects unknown keys, so that a typo in a manually edited file is reported.

    To rename a field, give it `Field(alias="stored_key")`. The constructor and `copy_with` take field names;
    serialization, `model_validate` and `model_validate_json` use stored keys only. `display_name` is the format's name
    in errors.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
        validate_by_name=True,
    )
    display_name: ClassVar[str] = "document"

    @classmethod
    def get_stored_key(cls, field_name: str) -> str:
        """Return the field's alias, or `field_name` if it has none."""
        field = cls.model_fields.get(field_name)
        return (field and field.alias) or field_name

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        return super().model_validate(obj, **_BY_STORED_KEY | options)

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **options: Any) -> Self:
        return super().model_validate_json(json_data, **_BY_STORED_KEY | options)

    @classmethod
    def from_toml(cls, name: str, data: bytes) -> Self:
        """Return the document in `data`. Raises `InputError`, naming the file `name` and the invalid stored key."""
        try:
            return cls.model_validate(tomllib.loads(data.decode("utf-8-sig")))
        except (UnicodeError, tomllib.TOMLDecodeError, ValidationError) as error:
            message = f"{name} is not a valid {cls.display_name} (TOML in UTF-8): {format_validation_error(error)}"
            raise InputError(message) from error

    def copy_with(self, **changes: Any) -> Self:
        """Return a copy with `changes`, given by field name. Raises `ValidationError`, which names stored keys."""
        values = {self.get_stored_key(name): value for name, value in (dict(iter(self)) | changes).items()}
        return self.model_validate(values, by_name=True)
