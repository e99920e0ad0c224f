"""One page that reviews episodes as a chess engine does."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from cylinder_agents.episodes.choosing import episodes_from, rivals_of, start_key
from cylinder_agents.episodes.commentary import Commentator
from cylinder_agents.support.pages import fill, framed
from cylinder_envs.episodes.file import Episode
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import write_text
from cylinder_envs.support.locks import exclusive

MAX_POSITIONS = 5000
"""From each file. A position takes up to 2 kB of the page, and a reply its own length."""


@dataclass(frozen=True)
class Review:
    episodes: int
    is_whole: bool
    """False if later episodes, or their rivals, did not fit."""
    without_rival: int
    page: str = field(repr=False)

    def _repr_html_(self) -> str:
        return framed(self.page)


def write_review(file: Path, out: Path, first: int = 1, versus: Path | None = None) -> Review:
    """Review `file` from episode `first` on, with the episodes of `versus` that share a start."""
    with exclusive(out):
        review, damage = _review(file, first, versus)
        write_text(out, review.page)
    if damage:
        raise CylinderError(f"{damage} {out} holds the {review.episodes} episodes before it.")
    return review


def read_review(file: Path, first: int = 1, versus: Path | None = None) -> Review:
    review, damage = _review(file, first, versus)
    if damage:
        raise damage
    return review


def _review(file: Path, first: int, versus: Path | None) -> tuple[Review, CylinderError | None]:
    chosen, is_whole, damage = _take(episodes_from(file, first))
    count, rivals, alone = _paired(chosen, versus) if versus else (len(chosen), [], 0)
    if count < len(chosen):
        is_whole, damage = False, None
    page = review_page(file.name, chosen[:count], rivals, first, is_whole, alone)
    return Review(count, is_whole, alone, page), damage


def review_page(
    title: str,
    listed: list[Episode],
    rivals: Iterable[Episode] = (),
    first: int = 1,
    is_whole: bool = True,
    without_rival: int = 0,
    preface: str = "",
) -> str:
    """`preface` is HTML, which stands above the review."""
    commentator, episodes, described = Commentator(), [*listed, *rivals], []
    with progress.bar("Reviewing", len(episodes)) as advance:
        for episode in episodes:
            described.append(commentator.describe(episode))
            advance(1)
    data = {**commentator.shared(), "episodes": described, "listed": len(listed), "first": first}
    return fill(
        "review.html",
        title=title,
        data=data,
        is_whole=is_whole,
        without_rival=without_rival,
        preface=preface,
    )


def _take(episodes: Iterable[Episode]) -> tuple[list[Episode], bool, CylinderError | None]:
    """As many as fit, whether that is all of them, and the damage that ended them early."""
    taken: list[Episode] = []
    room = MAX_POSITIONS
    try:
        for episode in episodes:
            room -= len(episode.turns) + 1
            if room < 0 and taken:
                return taken, False, None
            if room < 0:
                raise CylinderError(f"A page is limited to {MAX_POSITIONS - 1:,} moves an episode.")
            taken.append(episode)
    except CylinderError as damage:
        if not taken:
            raise
        return taken, False, damage
    return taken, True, None


def _paired(chosen: list[Episode], versus: Path) -> tuple[int, list[Episode], int]:
    """How many of `chosen` fit with their rivals, those rivals, and how many have none."""
    keys = [start_key(episode) for episode in chosen]
    found = rivals_of(chosen, versus)
    wanted = [key for key in dict.fromkeys(keys) if key in found]
    rivals, all_fit, _ = _take(found[key] for key in wanted)
    count = len(keys) if all_fit else keys.index(wanted[len(rivals)])
    return count, rivals, sum(key not in found for key in keys[:count])
