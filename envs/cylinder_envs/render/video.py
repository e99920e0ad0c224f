"""Writes an MP4 one frame at a time."""

from collections.abc import Iterable
from itertools import chain

import av
from PIL.Image import Image

from cylinder_envs.userfiles import PathLike, replacing

_FRAMES_A_SECOND = 25


def write_mp4(frames: Iterable[tuple[Image, int]], path: PathLike) -> None:
    """`frames` are pictures of one even size, each with its duration in milliseconds."""
    frames = iter(frames)
    first = next(frames)
    with replacing(path) as scratch, scratch.open("wb") as file, av.open(file, "w", "mp4") as video:
        stream = video.add_stream("libx264", _FRAMES_A_SECOND, {"preset": "veryfast", "crf": "20"})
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
