"""Long jobs report their progress here. Whoever runs them decides whether it is shown."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def bar(label: str, total: int) -> AbstractContextManager[Advance]:
    """Gives a function to call with each amount of work done."""
    display = _display.get()
    return display(label, total) if display else nullcontext(lambda _done: None)


@contextmanager
def shown_by(display: Display | None) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
