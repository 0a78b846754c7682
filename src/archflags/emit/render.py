"""The one way from templates/ to text."""

from __future__ import annotations

import shlex
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).parent.parent / "templates"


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
