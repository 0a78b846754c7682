"""The one way from templates/ to text."""

from __future__ import annotations

import re
import shlex
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2

_PACKAGE = Path(__file__).parent
#: A wheel carries the templates inside the package. In a checkout they lie beside src/.
TEMPLATES = (_PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parents[1]) / "templates"


@cache
def _environment() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # `{#` is everyday sh.
        comment_start_string="{##",
        comment_end_string="##}",
    )
    environment.filters["sh"] = shlex.quote
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def fill(*templates: str, **values: str) -> str:
    """The templates, one after another, with each `@name@` replaced by its value.

    This serves the CMake bridge and the build hooks, for which jinja2 takes too long to import.
    """
    text = "\n".join((TEMPLATES / name).read_text("utf-8") for name in templates)
    return re.sub(r"@([a-z_]+)@", lambda found: values[found[1]], text)
