"""Figures from a solver that shares no code with ours, and the env's own play."""

import gymnasium
import numpy as np
import pytest

from cylinder_agents import GroundTruth, diagnose, record, solve
from cylinder_envs import CylinderError, read_episodes
from cylinder_envs.core.trail import Trail


def over_starts(truth, *policy):
    return round(truth.values(*policy)[truth.starts].mean(), 6)


@pytest.mark.parametrize(
    ("reward", "perfect", "uniform", "uniform_at_09"),
    [
        ("moves", -8.851760, -95.169761, -9.992871),
        ("sparse", 0.920689, 0.048790, 0.000792),
        ("shaped", 1.207593, 0.116006, 0.025980),
    ],
)
def test_the_ladders_discounted_values_at_sum_2(reward, perfect, uniform, uniform_at_09):
    far, near = (GroundTruth("Ladder-v0", gamma=g, reward=reward, speed_sum=2) for g in (0.99, 0.9))
    assert (over_starts(far), over_starts(far, "random")) == (perfect, uniform)
    assert over_starts(near, np.full((len(near), 5), 0.2)) == uniform_at_09
    backed_up = far.rewards() + 0.99 * far.next_values(far.values())
    assert np.allclose(far.action_values(), backed_up, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("reward", "perfect"), [("moves", -6.223045), ("sparse", 0.947242), ("shaped", 1.239431)]
)
def test_the_ladders_discounted_values_at_sum_8(reward, perfect):
    assert over_starts(GroundTruth("Ladder-v0", gamma=0.99, reward=reward)) == perfect


def test_the_omniscient_value_of_the_maze():
    assert over_starts(GroundTruth("Maze-v0", gamma=0.99, reward="sparse")) == 0.786153


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Ladder-v0", {"reward": "shaped", "forecast": True, "speed_sum": 1}),
        ("MazeTreasure-v0", {"reward": "sparse", "history": 1, "reveal": True}),
        ("MazeClassic-v0", {"observation": "index"}),
    ],
)
def test_the_arrays_are_what_the_env_does(env, options):
    truth, real = GroundTruth(env, **options), gymnasium.make(f"Cylinder/{env}", **options)
    rewards, transitions = truth.rewards(), truth.transitions()
    for row in np.random.default_rng(0).integers(len(truth), size=40):
        for action in range(real.action_space.n):
            observation, info = real.reset(options={"start": truth.state_at(row)})
            _, reward, won, _, _ = real.step(action)
            reached = -1 if won else truth.row_of(real.unwrapped.state)
            assert (rewards[row, action], transitions[row, action]) == (reward, reached)
        assert np.array_equal(truth.observations(row), observation)
        assert np.array_equal(truth.action_masks([row]), [info["action_mask"]])


def turns_right(features):
    """The right-hand rule, which reads its last key from the features."""
    heading = np.where(features[:, 27:].any(axis=1), features[:, 27:].argmax(axis=1), 2)
    order = np.array([[2, 0, 1, 3], [0, 1, 3, 2], [3, 2, 0, 1], [1, 3, 2, 0]])[heading]
    return order[np.arange(len(order)), np.take_along_axis(features, order, axis=1).argmin(axis=1)]


def test_an_agent_that_reads_its_last_key_has_the_values_of_its_episodes():
    truth, env = GroundTruth("Maze-v0", gamma=0.9), gymnasium.make("Cylinder/Maze-v0").unwrapped

    def cells_of_an_episode(row, *first_actions):
        (features, _), cells, won = env.reset(options={"start": truth.state_at(row)}), [], False
        forced = list(first_actions)
        while not won:
            cells.append(truth.row_of(env.state))
            features, _, won, _, _ = env.step(
                forced.pop() if forced else turns_right(features[None])[0]
            )
        return cells

    def worth(cells):
        return -(0.9 ** np.arange(len(cells))).sum()

    rows = range(len(truth))
    assert truth.values(turns_right) == pytest.approx([worth(cells_of_an_episode(r)) for r in rows])
    assert truth.action_values(turns_right)[:, 1] == pytest.approx(
        [worth(cells_of_an_episode(row, 1)) for row in rows]
    )
    assert truth.values(turns_right, horizon=5) == pytest.approx(
        [worth(cells_of_an_episode(row)[:5]) for row in rows]
    )
    visits = np.zeros(len(truth))
    for cells in map(cells_of_an_episode, truth.starts):
        np.add.at(visits, cells, 0.9 ** np.arange(len(cells)) / 36)
    assert truth.occupancy(turns_right) == pytest.approx(visits)


def test_a_horizon_gives_the_score_with_a_move_limit_and_none_ignores_it():
    truth = GroundTruth("Maze-v0")
    assert round(truth.values("random", horizon=200)[truth.starts].mean(), 6) == -198.900772
    assert truth.occupancy("random", horizon=200).sum() == pytest.approx(198.900772)
    assert over_starts(truth, "random") < -3000
    assert (truth.values(horizon=7) == -np.minimum(truth.distances, 7)).all()
    assert (truth.action_values(horizon=1) == -1).all()
    assert truth.occupancy().sum() == pytest.approx(908 / 36)
    assert over_starts(truth, "omniscient") == over_starts(truth) == round(-908 / 36, 6)


def test_with_no_discount_a_policy_that_is_stuck_is_worth_minus_infinity():
    truth = GroundTruth("Maze-v0")
    values = truth.values(np.full(len(truth), 2))
    assert (values[truth.row_of(8)], values[truth.row_of(45)]) == (-1, -np.inf)
    assert GroundTruth("Maze-v0", reward="sparse").values([2] * 81).sum() < 3


def test_rows_indices_and_the_grid():
    truth = GroundTruth("Maze-v0", reveal=True)
    grid = truth.grid(truth.distances)
    assert grid.ravel().tolist() == [solve("Maze-v0", cell).moves for cell in range(81)]
    assert truth.grid(truth.action_values()).shape == (9, 9, 4)
    env = gymnasium.make("Cylinder/Maze-v0", observation="index", reveal=True)
    index, _ = env.reset(options={"start": 60})
    assert (truth.indices()[truth.row_of(60)], truth.rows_of_indices(index)) == (
        index,
        truth.row_of(60),
    )

    hunt = GroundTruth("MazeTreasure-v0")
    assert np.array_equal(hunt.grid(hunt.distances, treasure=-2), grid)
    with pytest.raises(CylinderError, match=r"differ in treasure\. Choose among them"):
        hunt.grid(hunt.distances)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: GroundTruth("Maze-v0", gamma=1.5), "gamma must be a number from 0 to 1"),
        (lambda: GroundTruth("Maze-v0", gamma=float("nan")), "gamma must be"),
        (lambda: GroundTruth("Maze-v0", max_episode_steps=5), "Unknown option"),
        (lambda: GroundTruth("Maze-v0", reward="shaped").values(), "where the player has been"),
        (lambda: GroundTruth("Maze-v0", reward="shaped").rewards(), "where the player has been"),
        (lambda: GroundTruth("Maze-v0").values("optimal"), "It has memory. `diagnose`"),
        (lambda: GroundTruth("Maze-v0").values("pretrained:maze-ppo"), "more of the past"),
        (lambda: GroundTruth("Maze-v0").values(np.ones((81, 4))), "rows add up to 1"),
        (lambda: GroundTruth("Maze-v0").values(np.ones(199)), r"table\[truth.indices"),
        (lambda: GroundTruth("Maze-v0").values([4] * 81), "Actions are from 0 to 3"),
        (lambda: GroundTruth("Maze-v0").values(horizon=0), "horizon must be"),
        (lambda: GroundTruth("Maze-v0").observations([3, -1]), "a win, which has no row"),
        (lambda: GroundTruth("Maze-v0").rows_of_indices([20]), "Add reveal=True"),
        (lambda: GroundTruth("Maze-v0", reveal=True).rows_of_indices([0]), "still in play"),
        (lambda: GroundTruth("Ladder-v0", speed_sum=13).action_values(), "limited to 12,000,000"),
    ],
)
def test_what_has_no_right_answer_is_refused(ask, message):
    with pytest.raises(CylinderError, match=message):
        ask()


def test_perfect_play_wins_where_a_loop_is_worth_as_much():
    assert GroundTruth("Maze-v0", reward="sparse").occupancy().sum() == pytest.approx(908 / 36)
    ladder = GroundTruth("Ladder-v0", reward="shaped", speed_sum=1)
    assert ladder.occupancy().sum() == pytest.approx(solve("Ladder-v0", speed_sum=1).moves)


def test_a_table_made_from_the_observations_has_the_values_of_its_policy():
    truth = GroundTruth("Maze-v0", gamma=0.99)
    table = turns_right(truth.observations())
    assert truth.values(table) == pytest.approx(truth.values(turns_right))
    assert truth.occupancy(table) == pytest.approx(truth.occupancy(turns_right))
    assert len(truth.action_masks()) == len(table)
    assert round(truth.values(table)[truth.starts].mean(), 2) == round(
        diagnose("Maze-v0", "wall-follower", gamma=0.99).policy_value, 2
    )
    with pytest.raises(CylinderError, match=r"more of the past.*Name the rows"):
        GroundTruth("Maze-v0", history=1).observations()


@pytest.mark.parametrize(
    ("env", "options"), [("LadderTiny-v0", {}), ("MazeClassic-v0", {"reveal": True})]
)
def test_p_is_the_same_model_in_every_row_with_sticky_keys(env, options):
    options = {"observation": "index", "sticky": 0.3, "reward": "sparse", **options}
    truth, real = (
        GroundTruth(env, **options),
        gymnasium.make(f"Cylinder/{env}", **options).unwrapped,
    )
    values, indices = np.random.default_rng(0).random(real.nS), truth.indices()
    from_p = [
        [
            sum(p * (r + values[s] * (not won)) for p, s, r, won in real.P[i][a])
            for a in range(real.nA)
        ]
        for i in indices
    ]
    assert truth.rewards() + truth.next_values(values[indices]) == pytest.approx(np.array(from_p))
    assert real.initial_state_distrib[indices] == pytest.approx(truth.start_distribution())


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Maze-v0", {"start_cells": [54, 55, 56]}),
        ("MazeTreasure-v0", {"sticky": 0.2}),
        ("MazeRandom-v0", {"levels": 2}),
    ],
)
def test_a_belief_is_the_share_of_the_starts_that_show_the_same_screens(tmp_path, env, options):
    record(env, "wall-follower", tmp_path / "a.jsonl", max_episode_steps=12, **options)
    (episode,), truth = read_episodes(tmp_path / "a.jsonl"), GroundTruth(env, **options)
    game, keys = episode.trail.game, episode.trail.pressed
    expected = np.zeros((len(keys), len(truth)))
    for number in game.starts:
        other = Trail(game, game.start_at(number))
        for move, (real, key) in enumerate(zip(episode.trail.states, keys, strict=False)):
            screens = (game.rules.screen(game.setup, state) for state in (real, other.state))
            if other.won or len(set(screens)) > 1:
                break
            expected[move, truth.row_of(other.state, keys[move - 1] if move else -1)] += 1
            other.play(key)
    assert truth.beliefs(episode) == pytest.approx(expected / expected.sum(axis=1, keepdims=True))
    assert np.count_nonzero(expected[0]) > 1


def test_beliefs_where_nothing_is_hidden_or_the_episode_is_of_another_game(tmp_path):
    record("LadderTiny-v0", "optimal", tmp_path / "a.jsonl")
    record("Maze-v0", "omniscient", tmp_path / "b.jsonl", start=3)
    (climb,), (walk,) = (read_episodes(tmp_path / name) for name in ("a.jsonl", "b.jsonl"))
    truth = GroundTruth("LadderTiny-v0")
    rows = [truth.row_of(state) for state in climb.trail.states[:-1]]
    assert np.array_equal(truth.beliefs(climb), np.eye(len(truth))[rows])
    for episode, message in ((climb, "The episode is of"), (walk, "none of this env's starts")):
        with pytest.raises(CylinderError, match=message):
            GroundTruth("Maze-v0").beliefs(episode)
