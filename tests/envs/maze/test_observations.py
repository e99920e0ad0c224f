from collections import Counter
from functools import cache

import gymnasium
import networkx
import numpy as np
import pytest

from cylinder_envs import CylinderError

MAZES = ["MazeClassic", "Maze", "MazeTreasure", "MazeRandom"]
STEPS, WALLS = (-1, 9, -9, 1), (4, 1, 8, 2)


def make(name, **options):
    return gymnasium.make(f"Cylinder/{name}-v0", **options)


def episodes_told_apart(name, options, rounds=40):
    """Whether any two episodes with the same screens and keys were told something different."""
    env, random = make(name, **options), np.random.default_rng(0)
    inner, told, hidden = env.unwrapped, {}, {}

    @cache
    def true_screen(state):
        walls = inner.game.cells_around(state)[state.cell] if state.cell >= 0 else 0
        return walls, state.cell // 9, getattr(state, "treasure", -1) == -2

    for keys in random.integers(4, size=(rounds, 8)).tolist():
        for seed in range(80):
            observation, info = env.reset(seed=seed)
            history, reward = (true_screen(inner.state),), 0
            for key in keys:
                parts = observation, reward, inner.action_masks(), *info.values()
                now = [*info, *(np.asarray(part).tobytes() for part in parts)]
                if told.setdefault(history, now) != now:
                    return True
                hidden.setdefault(history, set()).add(inner.state)
                observation, reward, won, _, info = env.step(key)
                history += (key, true_screen(inner.state))
                if won:
                    break
    assert sum(len(states) > 1 for states in hidden.values()) > 100
    return False


@pytest.mark.parametrize("name", MAZES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"observation": "raw"},
        {"observation": "index"},
        {"history": 2, "visits": True, "reward": "shaped"},
    ],
)
def test_observation_mask_and_info_tell_nothing_hidden(name, options):
    assert not episodes_told_apart(name, options)


@pytest.mark.parametrize("name", ["Maze", "MazeRandom"])
def test_the_chart_tells_nothing_hidden(name):
    assert not episodes_told_apart(name, {"chart": True}, rounds=6)


@pytest.mark.parametrize("name", MAZES)
def test_that_check_catches_the_opt_in(name):
    assert episodes_told_apart(name, {"reveal": True})


def test_features_are_the_screen_and_the_previous_key():
    env = make("Maze")
    env.reset(options={"start": 45})
    features = env.step(1)[0]  # down, into cell 54: a 6, walled left and right, in row 6
    assert np.flatnonzero(features).tolist() == [0, 3, 4 + 6, 27 + 1]


@pytest.mark.parametrize("name", MAZES)
def test_history_equals_gymnasiums_frame_stack(name):
    ours = make(name, history=3)
    stack = gymnasium.wrappers.FrameStackObservation(make(name), 4, padding_type="zero")
    for seed in range(3):
        pairs = [(ours.reset(seed=seed)[0], stack.reset(seed=seed)[0])]
        pairs += [(ours.step(key)[0], stack.step(key)[0]) for key in (0, 1, 3, 2, 2, 3, 1)]
        for features, frames in pairs:
            assert features.tolist() == frames[::-1].ravel().tolist()


@pytest.mark.parametrize("name", ["Maze", "MazeRandom"])
def test_dead_reckoning_counts_the_true_visits(name):
    env, random = make(name, visits=True).unwrapped, np.random.default_rng(0)
    for seed in range(5):
        features, _ = env.reset(seed=seed, options={"start": 18})
        visits, won = Counter([18]), False
        for _ in range(150):
            cell, expected = env.state.cell, np.zeros((4, 5))
            for action, step in enumerate(STEPS):
                expected[action, min(visits[cell + step], 4)] = env.action_masks()[action]
            assert features[-20:].tolist() == expected.ravel().tolist()
            features, _, won, _, _ = env.step(random.integers(4))
            visits[env.state.cell] += env.state.cell != cell
            if won:
                break


def test_the_chart_rules_out_patches_but_never_the_one_with_the_exit():
    env, ruled_out = make("MazeRandom", chart=True).unwrapped, 0
    for seed in range(40):
        features, info = env.reset(seed=seed)
        maze, cells = networkx.Graph(), env.game.cells_around(env.state)[:81]
        for cell, walls in enumerate(cells):
            maze.add_edges_from(
                (cell, cell + s) for s, w in zip(STEPS, WALLS, strict=True) if not walls & w
            )
        came_from, won = {env.state.cell: None}, False
        while not won:  # depth first, by the chart alone
            cell = env.state.cell
            is_cut_off, may_lead_out, _, share, leads_back = features[-20:].reshape(4, 5).T
            blank = maze.subgraph(maze.nodes - came_from.keys())
            for action in np.flatnonzero(info["action_mask"]):
                beyond = cell + STEPS[action]
                assert leads_back[action] == (beyond == came_from[cell])
                if beyond >= 0 and beyond in blank:
                    patch = [c for c in networkx.node_connected_component(blank, beyond) if c >= 0]
                    assert round(share[action] * 81) >= len(patch)
                    assert may_lead_out[action] or (is_cut_off[action] and min(patch) >= 9)
                    ruled_out += is_cut_off[action]
            is_exit = (np.arange(4) == 2) & (cell < 9) & info["action_mask"]
            action = np.argmax(4 * is_exit + 2 * may_lead_out + leads_back)
            features, _, won, _, info = env.step(action)
            came_from.setdefault(env.state.cell, cell)
    assert ruled_out > 20


def test_at_the_start_the_chart_is_one_blank_patch():
    features, _ = make("Maze", chart=True).reset(options={"start": 54})  # walled left and right
    whole = [0, 1, 1, 80 / 81, 0]
    assert features[-20:] == pytest.approx([0] * 5 + whole + whole + [0] * 5)


@pytest.mark.parametrize("observation", ["features", "raw", "index"])
def test_reveal_tells_every_state_apart(observation):
    env = make("MazeTreasure", observation=observation, reveal=True).unwrapped
    starts = [env.game.start_at(number) for number in env.game.starts]
    starts += [{"cell": cell, "treasure": "held"} for cell in range(81)]
    assert len({env.reset(options={"start": s})[0].tobytes() for s in starts}) == len(starts)


def test_memory_aids_need_features():
    with pytest.raises(
        CylinderError, match="history, visits and chart add to observation='features'"
    ):
        make("Maze", observation="raw", history=2)
