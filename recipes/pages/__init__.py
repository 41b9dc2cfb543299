"""The HTML that shows evidence: `predict`'s report and `serve`'s upload page, from one set of templates."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from .evidence import Evidence, Finding, describe_page

__all__ = ["Evidence", "Finding", "describe_page", "render"]


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)
