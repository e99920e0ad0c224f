"""A person's games as buttons in a notebook's cell."""

from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from typing import Any

import ipywidgets

from cylinder_agents.episodes.human_play import HumanGame
from cylinder_agents.episodes.logbook import Logbook
from cylinder_envs.core.trail import view_of
from cylinder_envs.support.errors import CylinderError

_WAIT = "Working out perfect play…"


class Console:
    """A game is over at a win or at Stop. With a logbook, each click saves it as it stands."""

    def __init__(self, deals: Iterator[HumanGame], name: str, logbook: Logbook | None) -> None:
        self._deals, self._name, self._logbook = deals, name, logbook
        self._human, self._number, self._is_stopped = next(deals), 1, False
        game = self._human.task.game
        self._view = view_of(game)

        keys = [
            self._button(game.key_name(a), partial(self._press, a)) for a in range(len(game.keys))
        ]
        for key in keys:
            key.button_style = "primary"
        helps = {"Undo": self._undo, "Hint": self._hint, "Stop": self._stop}
        others = [self._button(label, act) for label, act in helps.items()]
        self._for_play = [*keys, *others]
        self._retry = self._button("Save again", lambda: None)
        others += [self._button("New game", self._deal), self._retry]

        self._picture, self._remark, self._saving = (ipywidgets.HTML() for _ in range(3))
        rows = (ipywidgets.Box(row, layout={"flex_flow": "row wrap"}) for row in (keys, others))
        self.widget = ipywidgets.VBox([self._picture, *rows, self._remark, self._saving])
        self._show(None)

    @property
    def _is_over(self) -> bool:
        return self._is_stopped or self._human.trail.won

    def _button(self, label: str, act: Callable[[], str | None]) -> Any:
        def clicked(button: Any) -> None:
            if button.disabled:  # this click was on its way when the game ended
                return
            try:
                self._show(act())
            except CylinderError as error:  # a notebook hides what a button raises
                _write(self._remark, str(error))

        button = ipywidgets.Button(description=label, layout={"width": "auto", "min_width": "4rem"})
        button.on_click(clicked)
        return button

    def _press(self, action: int) -> None:
        self._human.press(action)

    def _undo(self) -> str:
        moves = len(self._human.trail.actions)
        self._human.undo()
        return f"Move {moves} is taken back." if moves else "There is no move to take back."

    def _hint(self) -> str:
        _write(self._remark, _WAIT)
        return self._human.hint()

    def _stop(self) -> None:
        self._is_stopped = True

    def _deal(self) -> None:
        self._human, self._number, self._is_stopped = next(self._deals), self._number + 1, False

    def _show(self, remark: str | None) -> None:
        self._save()
        trail = self._human.trail
        self._picture.value = self._view.display(trail, reveal=self._is_over).svg()
        for button in self._for_play:
            button.disabled = self._is_over
        if self._is_over:
            _write(self._remark, _WAIT)
            _write(self._remark, *self._human.closing_words())
        else:
            count = f"Game {self._number}, move {len(trail.actions)}."
            _write(self._remark, count, remark or self._view.caption(trail))

    def _save(self) -> None:
        self._retry.layout.display = "none"
        if not self._logbook:
            return
        self._logbook.note(self._number, self._human.episode(self._name))
        try:
            self._logbook.save()
        except CylinderError as error:
            self._retry.layout.display = None
            _write(self._saving, f"Not saved. {error}", "Your games are kept here until they are.")
        else:
            state = "Saved" if self._human.trail.actions else "Each move is saved"
            _write(self._saving, f"{state} in {self._logbook.path}.")


def _write(label: Any, *lines: str) -> None:
    look = "line-height:1.4;overflow-wrap:anywhere"
    label.value = f'<div style="{look}">{"<br>".join(map(escape, lines))}</div>'
