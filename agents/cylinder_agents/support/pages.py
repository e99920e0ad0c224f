"""Fills the HTML templates. Every value is escaped, so users' names stay text."""

import base64
import io
import re
from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import jinja2

from cylinder_envs.render import colours

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_IN_THE_DARK = {
    colours.PAPER: "#15181C",
    colours.WHITE: "#1E2227",
    colours.PANEL: "#2E333A",
    colours.RULE: "#454B53",
    colours.MUTED: "#A5A9AF",
    colours.INK: "#ECEAE2",
}


def fill(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cylinder_agents"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(colours=colours, dark=_IN_THE_DARK, **values)


def framed(page: str) -> str:
    """A whole page in a notebook's cell, where its styles and keys touch nothing else."""
    look = "width:100%;height:46rem;border:0"
    return f'<iframe sandbox="allow-scripts" style="{look}" srcdoc="{escape(page)}"></iframe>'


def cell(title: str, figures: Mapping[str, object], note: str | None = None) -> str:
    """A few named figures in a notebook's cell, in the notebook's own style."""
    return fill("cell.html", title=title, figures=figures, note=note)


def themed_pictures(figure: "Figure") -> tuple[str, str]:
    """Data addresses of a figure as SVG, for a light page and for a dark one."""
    text = io.StringIO()
    figure.savefig(text, format="svg", facecolor="none", metadata={"Date": None})
    light = text.getvalue()
    dark = re.sub(r"(?<=: )#[0-9a-f]{6}\b", _for_the_dark, light)
    return _address(light), _address(dark)


def _for_the_dark(colour: re.Match[str]) -> str:
    return _IN_THE_DARK.get(colour[0].upper(), colour[0])


def _address(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
