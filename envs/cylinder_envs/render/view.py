"""What a game supplies to be drawn, and what it is given to draw."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, runtime_checkable

if TYPE_CHECKING:
    from cylinder_envs.render.canvas import Canvas  # loads Pillow

State_co = TypeVar("State_co", covariant=True)


class Trajectory(Protocol[State_co]):
    """An episode so far. It has one more state than actions and events."""

    @property
    def states(self) -> Sequence[State_co]: ...
    @property
    def actions(self) -> Sequence[int]: ...
    @property
    def pressed(self) -> Sequence[int]: ...
    @property
    def events(self) -> Sequence[int]: ...
    @property
    def state(self) -> State_co: ...
    @property
    def won(self) -> bool: ...
    def unfold(self) -> Iterator["Trajectory[State_co]"]: ...


class View(Protocol):
    """How a game looks, given the episode so far."""

    def screen(self, trail: Trajectory[Any]) -> str:
        """As text, only what the player sees."""
        ...

    def text(self, trail: Trajectory[Any]) -> str: ...

    def caption(self, trail: Trajectory[Any]) -> str:
        """What the last move did, or at the start what to do. It tells nothing that is hidden."""
        ...

    def display(self, trail: Trajectory[Any], reveal: bool) -> "Canvas":
        """For a person who plays: no keys or caption, and what is hidden only with `reveal`."""
        ...

    def picture(self, trail: Trajectory[Any], possible: Sequence[Any] = ()) -> "Canvas":
        """`possible` are the states that the player cannot tell from his own."""
        ...

    def animate(self, trail: Trajectory[Any]) -> Iterator[tuple["Canvas", int]]:
        """Frames that show the last move happen, each with its duration in milliseconds."""
        ...


class Advice(NamedTuple):
    """What a review knows of a position."""

    possible: Sequence[Any]
    """The states that the player cannot tell from his own."""
    best: Trajectory[Any]
    """Perfect play from here."""
    mistake: Trajectory[Any] | None
    """The move that he is about to choose, if it is not a best one."""


@runtime_checkable
class Board(Protocol):
    """A view may also draw a position for review. Otherwise its `picture` serves."""

    legend: str
    """What the marks on a board mean."""

    def board(self, trail: Trajectory[Any], advice: Advice) -> "Canvas":
        """Without keys or captions, so that it can be read on a phone."""
        ...
