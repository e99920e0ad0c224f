"""What `diagnose` returns. Matplotlib loads only when something is drawn."""

from pathlib import Path
from typing import TYPE_CHECKING

from cylinder_agents.evaluation.diagnosis import summary, wording
from cylinder_agents.evaluation.diagnosis.facts import Facts
from cylinder_envs.support.errors import one_of
from cylinder_envs.support.files import PathLike, write_text
from cylinder_envs.support.locks import exclusive

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Diagnosis(Facts):
    """The facts, and the ways to show them."""

    def figures(self) -> "dict[str, Figure]":
        """New Matplotlib figures by name. One that would have nothing to show is left out."""
        from cylinder_agents.evaluation.diagnosis.page import exhibits

        return {exhibit.name: exhibit.figure for exhibit in exhibits(self)}

    def _repr_html_(self) -> str:
        from cylinder_agents.evaluation.diagnosis.page import page
        from cylinder_agents.support.pages import fill, framed

        frame = framed(page(self))
        return fill(
            "diagnosis_cell.html", found=self, summary=summary, wording=wording, frame=frame
        )

    def __repr__(self) -> str:
        return summary.as_text(self)

    def save(self, path: PathLike) -> None:
        """Write one self-contained page, to a name that ends in .html."""
        from cylinder_agents.evaluation.diagnosis.page import page

        one_of("output type", Path(path).suffix.lower(), [".html"])
        with exclusive(path):
            write_text(path, page(self))
