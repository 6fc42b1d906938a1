"""A printable page for a student: the data stored about them, and why they were listed."""

from typing import Any

from ... import ASSETS


def render_student_record(**context: Any) -> bytes:
    """Return one self-contained HTML file. The template documents the keys of `context`."""
    import jinja2

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string((ASSETS / "student_record.html").read_text("utf-8")).render(context).encode()
