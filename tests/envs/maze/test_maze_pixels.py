import itertools

import gymnasium
import numpy as np
import pytest

from cylinder_envs import CylinderError
from cylinder_envs.maze.rules import Screen


def make(name, **options):
    return gymnasium.make(f"Cylinder/{name}-v0", **{"observation": "pixels"} | options).unwrapped


def test_every_screen_has_an_image_of_its_own():
    observer = make("MazeTreasure").game.observer
    screens = [Screen(*fields) for fields in itertools.product(range(16), range(-1, 22), (0, 1))]
    images = np.zeros((len(screens), *observer.space.shape), observer.space.dtype)
    for screen, image in zip(screens, images, strict=True):
        observer.write(observer.setup, screen, bytearray(), image)
    assert (images.shape[1:], images.dtype) == ((1, 36, 36), np.uint8)
    assert len({image.tobytes() for image in images}) == len(screens)


@pytest.mark.parametrize(
    ("name", "options", "starts"),
    [
        ("MazeClassic", {}, [{"cell": cell} for cell in range(198)]),
        ("Maze", {"level": 0, "size": 15}, range(225)),
        (
            "MazeTreasure",
            {},
            [{"cell": c, "treasure": t} for c in range(1, 81) for t in (0, "held")],
        ),
        ("MazeRandom", {"size": 3}, [{"cell": c, "level": n} for c in range(9) for n in range(20)]),
    ],
)
def test_states_look_alike_exactly_when_their_screens_do(name, options, starts):
    pixels, raw = make(name, **options), make(name, observation="raw", **options)
    pairs, states = set(), set()
    for start, key in itertools.product(starts, range(4)):
        first = [env.reset(options={"start": start})[0] for env in (pixels, raw)]
        for image, screen in first, [env.step(key)[0] for env in (pixels, raw)]:
            pairs.add((image.tobytes(), tuple(screen)))
        states.add(raw.state)
    images, screens = map(set, zip(*pairs, strict=True))
    assert len(images) == len(screens) == len(pairs) < len(states)
    assert any(screen[1] == -1 for screen in screens)


@pytest.mark.parametrize("name", ["Maze", "MazeRandom"])
@pytest.mark.parametrize("option", ["reveal", "history", "visits", "chart"])
def test_nothing_can_be_added_to_pixels(name, option):
    with pytest.raises(CylinderError, match=f"{option}.*'features'"):
        make(name, **{option: 1 if option == "history" else True})
