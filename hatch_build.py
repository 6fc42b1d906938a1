"""Makes staycourse.py the wheel's staycourse/__init__.py.

Hatch's own force-include would put it into an editable install too, where it would hide the checkout.
"""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PackageRootHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            # `sources` in pyproject.toml puts staycourse/ before every path.
            build_data["force_include"]["staycourse.py"] = "__init__.py"
