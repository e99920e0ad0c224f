"""Chooses a font that has a text's letters, so that no name is drawn as empty boxes."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple


class Lettering(NamedTuple):
    font: Path
    text: str
    """Any letter that the font lacks is spelt out, as in [U+8FF7]."""


@lru_cache(maxsize=1024)
def lettering(text: str) -> Lettering:
    """In the first font that has all the letters, or else in the one that lacks the fewest."""
    from matplotlib.ft2font import FT2Font  # on use, since play in text needs no font

    text = unicodedata.normalize("NFC", text)
    lacking: dict[Path, set[str]] = {}
    for font in _fonts():
        face = FT2Font(str(font))
        lacking[font] = {letter for letter in text if not face.get_char_index(ord(letter))}
        if not lacking[font]:
            break
    font = min(lacking, key=lambda font: len(lacking[font]))
    return Lettering(font, text.translate({ord(c): f"[U+{ord(c):04X}]" for c in lacking[font]}))


def _fonts() -> Iterator[Path]:
    """Ours, which has Latin, Greek and Cyrillic, and then the system's upright ones."""
    import matplotlib

    shipped = Path(matplotlib.get_data_path())
    yield shipped / "fonts" / "ttf" / "DejaVuSans.ttf"

    from matplotlib.font_manager import fontManager  # slow to load, and seldom needed

    for font in sorted(fontManager.ttflist, key=lambda font: (font.weight != 400, font.fname)):
        file = Path(font.fname)
        # Matplotlib's other fonts are for formulas, and Last Resort has a box for every letter.
        is_for_names = not file.is_relative_to(shipped) and "LastResort" not in file.name
        if is_for_names and font.style == "normal" and file.exists():
            yield file
