"""A renamed field keeps its stored key in files and in error messages."""

import pytest
from pydantic import Field, ValidationError

from core.dataset.layout.schema import Layout
from core.errors import InputError, format_validation_error
from core.modeling.training.recipes import Recipe
from core.outreach.playbook import Playbook
from core.serialization import FrozenModel


class Limits(FrozenModel):
    max_rows: int = Field(default=1, alias="most", ge=1)


class Settings(FrozenModel):
    limits: Limits = Field(default=Limits(), alias="bounds")


def test_serialization_uses_stored_keys():
    settings = Settings(limits=Limits(max_rows=3))
    assert settings.model_dump() == {"bounds": {"most": 3}}
    assert Settings.model_validate_json(settings.model_dump_json()) == settings
    assert Settings.from_toml("a.toml", b"bounds.most = 3") == settings


@pytest.mark.parametrize(("key", "rejected_key"), [("limits.most", "limits"), ("bounds.max_rows", "bounds.max_rows")])
def test_readers_reject_field_names(key, rejected_key):
    with pytest.raises(InputError, match=f"{rejected_key}: Extra inputs"):
        Settings.from_toml("a.toml", f"{key} = 3".encode())
    with pytest.raises(ValidationError, match="Extra inputs"):
        Settings.model_validate_json('{"%s": {"%s": 3}}' % tuple(key.split(".")))  # noqa: UP031


def test_copy_takes_field_names():
    assert Limits(max_rows=2).copy_with(max_rows=5).max_rows == 5
    assert Settings().copy_with(limits={"max_rows": 4}).limits.max_rows == 4
    with pytest.raises(ValidationError, match="Extra inputs"):
        Limits().copy_with(max_columns=5)


def test_errors_name_stored_keys():
    with pytest.raises(InputError, match=r"bounds\.most: Input should be greater"):
        Settings.from_toml("a.toml", b"bounds.most = 0")
    with pytest.raises(InputError, match=r"bounds: Input should be a table of keys$"):
        Settings.from_toml("a.toml", b"bounds = 0")
    with pytest.raises(ValidationError) as raised:
        Limits().copy_with(max_rows=0)
    assert format_validation_error(raised.value).startswith("most: ")


@pytest.mark.parametrize(("base", "name"), [(Layout, "layout"), (Playbook, "playbook"), (Recipe, "recipe")])
def test_errors_name_format_independently_of_class_name(base, name):
    class Renamed(base):
        pass

    with pytest.raises(InputError, match=f"is not a valid {name} "):
        Renamed.from_toml("a.toml", b"=")
