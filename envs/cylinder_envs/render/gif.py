"""Writes a GIF one frame at a time, so that memory does not grow with its length."""

from collections.abc import Iterable
from functools import cache
from itertools import combinations

from PIL import GifImagePlugin, Image, ImageChops, ImageColor

from cylinder_envs.render import colours
from cylinder_envs.support.files import PathLike, replacing

_TRAILER = b";"
_KEEP_PREVIOUS_FRAME = 1


def write_gif(frames: Iterable[tuple[Image.Image, int]], path: PathLike) -> None:
    """`frames` are pictures of one size, each with its duration in milliseconds."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        previous = None
        for picture, duration in frames:
            changed = (0, 0, *picture.size)
            if previous is not None:
                changed = ImageChops.difference(picture, previous).getbbox() or (0, 0, 1, 1)
            patch = picture.crop(changed).quantize(palette=_palette(), dither=Image.Dither.NONE)
            if previous is None:
                header, _ = GifImagePlugin.getheader(patch, info={"loop": 0, "optimize": False})
                file.writelines(header)
            file.writelines(
                GifImagePlugin.getdata(
                    patch, changed[:2], duration=duration, disposal=_KEEP_PREVIOUS_FRAME
                )
            )
            previous = picture
        file.write(_TRAILER)


@cache
def _palette() -> Image.Image:
    """Our colours, and the blends that smooth edges need. One palette means no flicker."""
    pure = [ImageColor.getrgb(colour) for colour in colours.ALL]
    blends = [(a, b, 0.5) for a, b in combinations(pure, 2)]
    blends += [(pure[0], b, share) for b in pure[1:] for share in (0.2, 0.35, 0.7, 0.85)]
    mixed = [
        tuple(round(x + (y - x) * share) for x, y in zip(a, b, strict=True))
        for a, b, share in blends
    ]
    # A blend too near a pure colour would be chosen in its place and tint whole areas.
    distinct = [m for m in mixed if all(max(map(_gap, m, colour)) > 8 for colour in pure)]
    palette = Image.new("P", (1, 1))
    palette.putpalette([channel for colour in pure + distinct for channel in colour])
    return palette


def _gap(a: int, b: int) -> int:
    return abs(a - b)
