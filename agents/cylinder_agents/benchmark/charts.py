"""Each chart of a report is one figure, which becomes a picture in the page and files beside it."""

import io
import re
import warnings
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from cylinder_agents.support.pages import themed_pictures
from cylinder_envs.support.files import write_bytes

CHARTS = "charts"

_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
"""The formats, each with what makes the same chart give the same bytes."""


class Chart(NamedTuple):
    light: str
    dark: str
    files: dict[str, str]
    """The path of each format's file, relative to the report."""


class Charts:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._taken: set[str] = set()

    def save(self, title: str, figure: Figure) -> Chart:
        name = self._free_name(title)
        files = {kind: f"{CHARTS}/{name}.{kind}" for kind in _UNDATED}
        # An SVG leaves its text to the viewer, and journals refuse a PDF's usual Type 3 fonts.
        with (
            rc_context({"svg.fonttype": "none", "svg.hashsalt": name, "pdf.fonttype": 42}),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            light, dark = themed_pictures(figure)
            figure.set_layout_engine("none")  # every file has the page's layout
            for kind, metadata in _UNDATED.items():
                figure.savefig(data := io.BytesIO(), format=kind, metadata=metadata)
                write_bytes(self._out / files[kind], data.getvalue())
        return Chart(light, dark, files)

    def _free_name(self, title: str) -> str:
        """One that LaTeX and every file system take, whatever the suite's names are."""
        stem = re.sub("[^A-Za-z0-9]+", "-", title)[:80].strip("-")
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        name = next(name for name in names if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return name
