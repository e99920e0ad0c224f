"""Writes an MP4 one frame at a time."""

import io
from collections.abc import Iterable
from itertools import chain

import av
from PIL import ImageOps
from PIL.Image import Image

from cylinder_envs.render.colours import PAPER
from cylinder_envs.support.files import PathLike, write_bytes

_FRAMES_A_SECOND = 25
_ENCODING = {"preset": "veryfast", "crf": "20"}


def write_mp4(frames: Iterable[tuple[Image, int]], path: PathLike) -> None:
    """`frames` are pictures of one size, each with its duration in milliseconds."""
    frames = ((_with_even_sides(picture), duration) for picture, duration in frames)
    first = next(frames)
    encoded = io.BytesIO()  # PyAV would answer a failed write with a traceback of its own
    with av.open(encoded, "w", "mp4") as video:
        stream = video.add_stream("libx264", _FRAMES_A_SECOND, options=_ENCODING)
        stream.width, stream.height = first[0].size
        stream.pix_fmt = "yuv420p"  # the one that every player shows
        written = elapsed = 0
        for picture, duration in chain([first], frames):
            frame = av.VideoFrame.from_image(picture).reformat(format=stream.pix_fmt)
            elapsed += duration
            while written * 1000 < elapsed * _FRAMES_A_SECOND:
                frame.pts = written
                video.mux(stream.encode(frame))
                written += 1
        video.mux(stream.encode())
    write_bytes(path, encoded.getvalue())


def _with_even_sides(picture: Image) -> Image:
    """The pixel format keeps one colour for each two by two pixels."""
    return ImageOps.expand(picture, (0, 0, picture.width % 2, picture.height % 2), PAPER)
