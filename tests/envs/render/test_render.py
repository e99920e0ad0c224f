import random

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from PIL import Image, ImageColor, ImageSequence

from cylinder_envs.core.trail import Trail
from cylinder_envs.registry import make_game
from cylinder_envs.render import colours
from cylinder_envs.render.gif import write_gif


def rendered(env_id, mode, start, keys):
    env = gymnasium.make(f"Cylinder/{env_id}", render_mode=mode)
    env.reset(options={"start": start})
    for key in keys:
        env.step(key)
    return env.render()


def middle_of(colour, pixels):
    """The mean (x, y) of the pixels of one colour."""
    return np.argwhere((pixels == ImageColor.getrgb(colour)).all(axis=2)).mean(axis=0)[::-1]


def test_the_ladder_as_text():
    assert rendered("Ladder-v0", "ansi", "2222.2222", [2, 1, 3]).split("\n") == [
        "roof   ________________________\\ /",
        "tier 4  .  . [ ] .  .  .  .  .  .   speed 4",
        "tier 3 [ ] .  .  .  .  .  .  .  .   speed 1",
        "tier 2  .  .  .  . [@] .  .  .  .   speed 2",
        "tier 1  .  .  .  . [ ] .  .  .  .   speed 1",
        "        1  2  3  4  5  6  7  8  9",
        "X 1214.5513   Y 2   moves 3",
        "Key 3. Lined up with the box above: he climbs to tier 2.",
    ]


def test_the_maze_as_text_shows_the_walls_and_the_depth():
    screen = [line[:22] for line in rendered("Maze-v0", "ansi", 45, [1]).split("\n")[:9]]
    assert [line[:18:6] for line in screen[::3]] == ["# #"] * 3
    assert [row for row, line in enumerate(screen) if "+" in line] == [6]


def test_human_mode_prints_each_step(capsys):
    assert rendered("Ladder-v0", "human", "2222.2222", [2]) is None
    printed = capsys.readouterr().out
    assert 0 < printed.index("X 2222.2222") < printed.index("X 2033.4255")


def test_pictures_put_the_player_where_he_is():
    def climber(coord, tier):
        start = {"speeds": [2, 2, 2, 2], "coords": [coord] * 4, "tier": tier}
        return middle_of(colours.VERMILION, rendered("Ladder-v0", "rgb_array", start, []))

    def walker(cell):
        return middle_of(colours.VERMILION, rendered("Maze-v0", "rgb_array", cell, []))

    assert climber(5, 3) - climber(2, 1) == pytest.approx([3 * 48, -2 * 48], abs=1)
    assert walker(80) - walker(47) == pytest.approx([6 * 36, 3 * 36], abs=1)


@pytest.mark.parametrize("mode", ["ansi", "rgb_array", "human"])
@pytest.mark.parametrize("is_batch", [False, True])
def test_rendering_draws_no_random_numbers(env_id, mode, is_batch):
    def after_play(render_mode):
        """The state of every generator in reach, and the starts that come next."""
        create = gymnasium.make_vec if is_batch else gymnasium.make
        env = create(f"Cylinder/{env_id}", render_mode=render_mode)
        env.action_space.seed(0), env.observation_space.seed(0)
        env.reset(seed=0)
        env.step([1] if is_batch else 1)
        env.unwrapped.render()
        own = (env, env.action_space, env.observation_space)
        env.reset()
        return {
            "own": [each.np_random.bit_generator.state for each in own],
            "next start": env.states if is_batch else env.unwrapped.state,
            "Python's": random.getstate(),
            "NumPy's": np.random.get_state(),  # noqa: NPY002
        }

    assert data_equivalence(after_play(None), after_play(mode), exact=True)


def test_every_recorded_kind_of_move_can_be_animated(recorded_moves):
    overflowing = next(row for row in recorded_moves if row.overflow_stops)
    for row in [*recorded_moves[::120], overflowing]:
        start = {"speeds": row.speeds, "coords": row.coords, "tier": row.tier}
        game = make_game("Ladder-v0", {"start": start})
        trail = Trail(game, game.deal(0), [row.key])
        *_, (last, _) = game.view().animate(trail)
        assert last.shapes == game.view().picture(trail).shapes


def test_a_gif_holds_the_frames_it_was_given(tmp_path):
    game = make_game("Maze-v0")
    trail = Trail(game, game.read_start(45), [1, 0, 0, 1])
    frames = [(c.image(), ms) for so_far in trail.unfold() for c, ms in game.view().animate(so_far)]
    write_gif(frames, tmp_path / "maze.gif")
    with Image.open(tmp_path / "maze.gif") as gif:
        assert gif.info["loop"] == 0
        for read, (picture, duration) in zip(ImageSequence.Iterator(gif), frames, strict=True):
            error = np.abs(np.array(read.convert("RGB"), dtype=int) - picture)
            assert (error.mean() < 0.5, read.info["duration"]) == (True, duration)


@pytest.mark.parametrize("size", [(101, 50), (100, 51), (101, 51)])
def test_a_picture_with_an_odd_side_makes_an_mp4(tmp_path, size):
    import av

    from cylinder_envs.render.video import write_mp4

    write_mp4([(Image.new("RGB", size, "red"), 80)], tmp_path / "odd.mp4")
    with av.open(tmp_path / "odd.mp4") as video:
        first, _ = (frame.to_image() for frame in video.decode())
    assert first.size == tuple(side + side % 2 for side in size)
    assert first.getpixel((90, 40)) == pytest.approx((255, 0, 0), abs=8)
