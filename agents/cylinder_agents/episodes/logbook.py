"""Keeps a person's games in an episode file while they are still being played."""

import os
from pathlib import Path

from cylinder_envs.episodes.file import Episode, line_of, read_episodes
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import PathLike, decode, read_bytes, reporting, write_text
from cylinder_envs.support.locks import exclusive

MAX_BYTES = 16 << 20
"""The whole file is written again at every move."""


class Logbook:
    """Each game has a line after those that the file had, and every move renews that line.

    So a game outlives its notebook, and several notebooks may share a file.
    """

    def __init__(self, path: PathLike, overwrite: bool = False) -> None:
        """Refuses at once a path that cannot be written, or a file that is no recording."""
        self.path, self._replaces = Path(os.path.realpath(path)), overwrite
        self._noted: dict[int, str] = {}
        self._saved: dict[int, str] = {}
        with exclusive(self.path), reporting("write", path):
            if self.path.exists():
                self.path.open("ab").close()
            try:
                if self._kept_text():
                    list(read_episodes(self.path))
            except CylinderError as error:
                raise CylinderError(
                    f"{error} No game can be added to it: choose another name, or ask to overwrite."
                ) from None

    def note(self, number: int, episode: Episode) -> None:
        """A game as it now stands. One with no move has no line."""
        if episode.trail.actions or number in self._noted:
            self._noted[number] = line_of(episode.to_json()) if episode.trail.actions else ""

    def save(self) -> None:
        """If this fails, the next call still has every game to write."""
        if self._noted == self._saved:
            return
        with exclusive(self.path):
            text = self._kept_text()
            for number, line in self._noted.items():
                if line != (old := self._saved.get(number, "")):
                    before, found, after = text.rpartition(old) if old else ("", "", "")
                    text = before + line + after if found else text + line
            write_text(self.path, text)
        self._saved, self._replaces = dict(self._noted), False

    def _kept_text(self) -> str:
        if self._replaces or not os.path.exists(self.path):  # noqa: PTH110 (it never raises)
            return ""
        text = decode(read_bytes(self.path, MAX_BYTES))
        return text and text.removesuffix("\n") + "\n"
