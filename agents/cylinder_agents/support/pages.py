"""Fills the HTML templates. Every value is escaped, so users' names stay text."""

from typing import Any

import jinja2

from cylinder_envs.render import colours


def fill(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cylinder_agents"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(colours=colours, **values)
