"""Turns a recording into whatever a file's name asks for, or into a page for a notebook."""

from dataclasses import dataclass
from pathlib import Path

from cylinder_agents.episodes.choosing import episodes_from, rivals_of
from cylinder_agents.episodes.films import SUFFIXES, write_film
from cylinder_agents.episodes.review import Review, read_review, write_review
from cylinder_envs.render import strip
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, one_of, quoted


@dataclass(frozen=True)
class Request:
    file: Path
    out: Path | None
    episode: int
    versus: Path | None
    moves: str | None

    def check(self, default: str | None = None) -> str | None:
        """Gives the kind of output."""
        kinds = [*SUFFIXES, ".html"]
        kind = one_of("output type", self.out.suffix.lower(), kinds) if self.out else default
        if self.versus and kind is None:
            raise CylinderError("--versus needs a film, a strip or a page: give --out a name.")
        if not isinstance(self.moves, str | None):
            raise CylinderError(f"moves must be text such as '0,3,5-7', not {quoted(self.moves)}.")
        if self.moves is not None and kind not in strip.SUFFIXES:
            raise CylinderError("--moves needs a strip: give --out a .png, .svg or .pdf.")
        return kind

    @progress.bar("Showing the recording")
    def fulfil(self) -> Review | Path:
        kind = self.check(".html")
        if self.out is None:
            return read_review(self.file, self.episode, self.versus)
        if kind == ".html":
            return write_review(self.file, self.out, self.episode, self.versus)
        episode = next(episodes_from(self.file, self.episode))
        rivals = rivals_of([episode], self.versus) if self.versus else {}
        write_film(episode, self.out, self.moves, *rivals.values())
        return self.out
