"""A person's game as buttons in a notebook's cell."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import ipywidgets

from cylinder_agents.episodes.human_play import HumanGame
from cylinder_envs.core.trail import view_of
from cylinder_envs.episodes.file import EpisodeWriter
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import PathLike


class Console:
    """The game is over, and is recorded, at a win or at Stop."""

    def __init__(
        self, human: HumanGame, name: str, record: PathLike | None, overwrite: bool
    ) -> None:
        self._human, self._name, self._view = human, name, view_of(human.task.game)
        self._writer = EpisodeWriter(record, overwrite) if record else None
        self._is_over, game = False, human.task.game
        keys = {game.key_name(key): partial(human.press, key) for key in range(len(game.keys))}
        others = {"Undo": human.undo, "Hint": human.hint, "Stop": self._stop}
        self._buttons = [self._button(*each) for each in (keys | others).items()]
        self._picture, self._remark = ipywidgets.HTML(), ipywidgets.HTML()
        row = ipywidgets.Box(self._buttons, layout={"flex_flow": "row wrap"})
        self.widget = ipywidgets.VBox([self._picture, row, self._remark])
        self._show()

    def _button(self, label: str, act: Callable[[], str | None]) -> Any:
        def clicked(_button: Any) -> None:
            if not self._is_over:  # a second click may already be on its way
                self._show(act() or "")

        button = ipywidgets.Button(description=label, layout={"width": "5.5rem"})
        button.on_click(clicked)
        return button

    def _stop(self) -> None:
        self._is_over = True

    def _show(self, remark: str = "") -> None:
        human, trail = self._human, self._human.trail
        self._is_over |= trail.won
        if human.task.world.hides_state and not self._is_over:  # the picture has the map
            text = escape(self._view.screen(trail))
            self._picture.value = f'<pre style="line-height:1.1;min-height:11em">{text}</pre>'
        else:
            self._picture.value = self._view.picture(trail).svg()
        lines = [*self._record(), *human.closing_words()] if self._is_over else [remark]
        self._remark.value = "<br>".join(map(escape, lines))
        for button in self._buttons:
            button.disabled = self._is_over

    def _record(self) -> list[str]:
        """Gives any complaint, since a notebook hides what a button raises."""
        try:
            if self._writer and self._human.trail.actions:
                self._writer.write(self._human.episode(self._name))
        except CylinderError as error:
            return [str(error)]
        return []
