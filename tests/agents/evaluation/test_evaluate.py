from dataclasses import astuple, replace
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from scipy.stats import binomtest

from cylinder_agents import GroundTruth, diagnose, evaluate, solve
from cylinder_envs import CylinderError


class Always:
    def __init__(self, key):
        self.key = key

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.full(len(observation), self.key), None


class Announces(Always):
    def __init__(self, chances):
        self.key, self.chances = chances.argmax(), chances

    def action_probabilities(self, observation):
        return np.tile(self.chances, (len(observation), 1))


class Coin:
    """Mostly key 1, whatever it is asked, and it does not say how likely."""

    def __init__(self, noise):
        self.noise, self.random = noise, np.random.default_rng(0)

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return 1 + (self.random.random(len(observation)) < self.noise), None


class MaskedUniform:
    def __init__(self):
        self.random = np.random.default_rng(0)

    def action_probabilities(self, observation, action_masks):
        return action_masks / action_masks.sum(axis=1, keepdims=True)

    def predict(
        self, observation, action_masks, state=None, episode_start=None, deterministic=False
    ):
        return (action_masks * (deterministic or self.random.random(action_masks.shape))).argmax(
            1
        ), None


class Counter:
    """Goes through the open directions in turn, so it needs both its state and the masks."""

    def predict(
        self, observation, action_masks, state=None, episode_start=None, deterministic=False
    ):
        count = np.where(episode_start, 0, 0 if state is None else state[0] + 1)
        turn = count * count // 3 % action_masks.sum(axis=1)
        return (action_masks.cumsum(axis=1) > turn[:, None]).argmax(axis=1), (count,)


@pytest.mark.parametrize(
    ("agent", "win_rate", "moves", "play"),
    [("random", 0.142362, 93.6439, "sampled"), (Always(0), 0.044217, 96.2739, "greedy")],
    ids=["random", "always key 0"],
)
def test_the_known_values_over_every_ladder_start(agent, win_rate, moves, play):
    score = evaluate("Ladder-v0", agent)
    assert (score.exact, score.starts, score.play) == (True, 1_082_565, play)
    assert (round(score.win_rate, 6), round(score.mean_moves, 4)) == (win_rate, moves)
    assert score.ratio == pytest.approx(score.mean_moves * 1_082_565 / 6_924_165)


def test_computing_and_playing_every_start_agree_on_every_figure():
    computed = evaluate("Ladder-v0", Always(0), speed_sum=1)
    played = evaluate("Ladder-v0", Always(0), speed_sum=1, episodes=26_244)
    assert (computed.method, played.method) == ("computed", "every-start")
    assert computed == replace(played, method="computed")


def test_uniform_play_in_the_maze_is_computed():
    score = evaluate("Maze-v0", "random")
    assert (score.method, score.exact, score.optimal_moves) == ("computed", True, 932 / 36)
    assert (round(score.mean_moves, 6), round(100 * score.win_rate, 6)) == (198.900772, 1.843666)


@pytest.mark.parametrize(
    ("env", "options"),
    [("Maze-v0", {"reward": "shaped"}), ("MazeTreasure-v0", {}), ("MazeRandom-v0", {"levels": 2})],
)
def test_a_policy_that_reads_its_last_key_is_computed_as_it_plays(env, options):
    """The right-hand rule from the features, as probabilities that are all 0 or 1."""

    class HandOnWall:
        def action_probabilities(self, features):
            heading = np.where(features[:, 27:].any(axis=1), features[:, 27:].argmax(axis=1), 2)
            order = np.array([[2, 0, 1, 3], [0, 1, 3, 2], [3, 2, 0, 1], [1, 3, 2, 0]])[heading]
            walls = features[:, :4].copy()
            walls[:, 2] += features[:, 4] * (env == "MazeTreasure-v0") * (1 - features[:, 26])
            first_open = np.take_along_axis(walls > 0, order, axis=1).argmin(axis=1)
            return np.eye(4)[order[np.arange(len(order)), first_open]]

        def predict(self, features, state=None, episode_start=None, deterministic=False):
            return self.action_probabilities(features).argmax(axis=1), None

    computed = evaluate(env, HandOnWall(), deterministic=False, **options)
    played = evaluate(env, "wall-follower", **options)
    assert (computed.method, played.method) == ("computed", "every-start")
    for name in (
        "mean_moves",
        "win_rate",
        "optimal_moves",
        "optimal_move_share",
        "regret_per_move",
    ):
        assert getattr(computed, name) == pytest.approx(getattr(played, name), rel=1e-12), name
    ours, theirs = ([astuple(bad)[:3] for bad in s.worst_starts] for s in (computed, played))
    assert ours == theirs


@pytest.mark.parametrize("aid", [{"history": 1}, {"visits": True}, {"chart": True}])
def test_with_a_longer_memory_in_the_observation_it_is_played(aid):
    options = {"start_cells": [7], "max_episode_steps": 8, **aid}
    score = evaluate("Maze-v0", MaskedUniform(), deterministic=False, **options)
    assert (score.exact, "more of the past" in score.note) == (False, True)


def test_sampled_play_is_computed_from_probabilities_and_kept_apart_from_greedy():
    options = {"speed_sum": 2, "deterministic": False}
    computed = evaluate("Ladder-v0", MaskedUniform(), **options)
    played = evaluate("Ladder-v0", MaskedUniform(), episodes=10_000, **options)
    assert (computed.exact, played.exact, computed.play) == (True, False, "sampled")
    assert played.mean_moves_interval[0] < computed.mean_moves < played.mean_moves_interval[1]
    assert played.regret_per_move == pytest.approx(computed.regret_per_move, abs=0.01)
    assert played.optimal_move_share == pytest.approx(computed.optimal_move_share, abs=0.01)
    greedy = evaluate("Ladder-v0", MaskedUniform(), speed_sum=2)
    assert greedy.mean_moves == evaluate("Ladder-v0", Always(0), speed_sum=2).mean_moves


@pytest.mark.parametrize("env", ["Ladder-v0", "LadderClassic-v0", "Maze-v0"])
def test_a_policy_that_does_not_repeat_is_never_called_exact(env):
    score = evaluate(env, Coin(noise=0.002))
    assert (score.exact, score.method, score.play) == (False, "sampled", "sampled")
    assert score.mean_moves_interval is not None
    assert not evaluate(env, Coin(noise=0), deterministic=False, episodes=50).exact


def test_a_policy_with_memory_is_played_and_its_score_ignores_the_batch_size(monkeypatch):
    score = evaluate("Maze-v0", Counter(), start_cells=range(18))
    assert (score.method, score.starts, 0 < score.win_rate < 1) == ("every-start", 18, True)
    monkeypatch.setattr("cylinder_agents.evaluation.evaluate.BATCH_SIZE", 5)
    again = evaluate("Maze-v0", Counter(), start_cells=range(18))
    assert (again.mean_moves, again.worst_starts) == (score.mean_moves, score.worst_starts)
    monkeypatch.undo()
    assert evaluate("Ladder-v0", Counter(), speed_sum=2).method == "sampled"


@pytest.mark.parametrize(
    ("env", "options"), [("Ladder-v0", {"speed_sum": 3}), ("MazeTreasure-v0", {})]
)
def test_perfect_play_has_no_regret(env, options):
    score = evaluate(env, "optimal", **options)
    assert (score.ratio, score.optimal_move_share, score.regret_per_move) == (1, 1, 0)
    assert (score.timeout_rate, score.worst_starts) == (0, [])


def test_regret_adds_up_to_the_moves_wasted_and_the_breakdown_to_the_whole():
    score = evaluate("MazeRandom-v0", "wall-follower", episodes=200)
    assert (score.reference, score.exact) == ("omniscient", False)
    wasted = score.mean_moves - score.optimal_moves
    assert score.regret_per_move * score.mean_moves == pytest.approx(wasted)
    rows = score.by_distance
    assert sum(row.episodes * row.mean_moves for row in rows) == pytest.approx(
        200 * score.mean_moves
    )
    assert sum(row.episodes * row.distance for row in rows) == pytest.approx(
        200 * score.optimal_moves
    )
    worst = score.worst_starts[0]
    assert solve("MazeRandom-v0", worst.start).moves == worst.optimal_moves < worst.moves - wasted


def test_a_seed_decides_a_sampled_score():
    one, same, other = (evaluate("Ladder-v0", "greedy", episodes=200, seed=s) for s in (1, 1, 2))
    assert one == same
    assert one.mean_moves != other.mean_moves


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Always(4), "as many whole numbers from 0 to 3, not array..4.."),
        (Always(0.5), "must answer with as many whole numbers"),
        (object(), "has no method predict"),
        (
            SimpleNamespace(predict=lambda observation: 0),
            "has no method predict.observation, state",
        ),
        ("~nobody-at-all/run", "Unknown agent"),
        ("optimum", "Unknown agent 'optimum'. Did you mean 'optimal'"),
        ("greedy", "cannot play Maze-v0. These can: random, "),
        ("no_such_module:policy", "Cannot load the agent no_such_module:policy"),
    ],
)
def test_a_bad_agent_is_named(agent, message):
    with pytest.raises(CylinderError, match=message):
        evaluate("Maze-v0", agent)


def test_memory_kept_outside_the_state_is_not_computed_over():
    class Cycle:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            self.count = np.where(episode_start, 0, 1 if episode_start.all() else self.count + 1)
            return self.count % 5, None

    assert evaluate("Ladder-v0", Cycle(), speed_sum=1, max_episode_steps=15).method == "sampled"


def test_noise_too_rare_for_the_first_check_is_caught_in_the_table():
    class Late(Coin):
        def predict(self, observation, **keywords):
            self.noise = 1e-3 * (len(observation) > 2000)
            return super().predict(observation, **keywords)

    assert not evaluate("Ladder-v0", Late(0), speed_sum=1).exact


def test_an_agent_that_sees_hidden_state_is_marked():
    assert evaluate("Maze-v0", Always(2), history=2).observes == "features, history 2"
    assert evaluate("Maze-v0", "omniscient").observes == "raw, hidden state"


def test_an_env_in_place_of_its_id_brings_its_options_and_its_limit():
    options = {"start_cells": [7, 8], "max_episode_steps": 9, "reward": "sparse"}
    made = evaluate(gymnasium.make("Cylinder/Maze-v0", **options), "random")
    assert made == evaluate("Maze-v0", "random", **options)
    with pytest.raises(CylinderError, match="or one Gymnasium env"):
        evaluate(gymnasium.make_vec("Cylinder/Maze-v0", 2), "random")


def test_a_title_names_the_options_that_differ_from_the_ids():
    assert " on LadderTiny-v0, " in evaluate("LadderTiny-v0", "optimal", speed_sum=4).title
    options = {"speed_sum": 2, "sticky": 0.3, "max_episode_steps": 12}
    named = "on LadderTiny-v0 with speed_sum=2, sticky=0.3, max_episode_steps=12"
    assert named in evaluate("LadderTiny-v0", "optimal", **options).title
    assert named in diagnose("LadderTiny-v0", "optimal", **options)._repr_html_()


@pytest.mark.parametrize("reward", ["moves", "sparse", "shaped"])
@pytest.mark.parametrize("env", ["LadderTiny-v0", "MazeClassic-v0"])
def test_the_mean_return_is_what_the_env_pays(env, reward):
    real, earned = gymnasium.make(f"Cylinder/{env}", reward=reward, max_episode_steps=7), 0
    game = real.unwrapped.game
    for number in game.starts:
        real.reset(options={"start": game.start_at(number)})
        endings = []
        while not any(endings):
            _, paid, *endings, _ = real.step(2)
            earned += paid / len(game.starts)
    played = evaluate(real, Always(2))
    assert (played.method, played.mean_return) == ("every-start", pytest.approx(earned))
    if (env, reward) == ("MazeClassic-v0", "shaped"):
        assert played.optimal_return is None
        return
    computed = evaluate(real, Announces(np.eye(real.action_space.n)[2]), deterministic=False)
    assert (computed.method, computed.mean_return) == ("computed", pytest.approx(earned))
    truth = GroundTruth(env, reward=reward)
    assert played.optimal_return == pytest.approx(truth.values(horizon=7)[truth.starts].mean())


def test_each_band_of_a_sample_has_an_interval_that_holds_the_exact_figure(cli):
    game = {"env": "LadderTiny-v0", "agent": "random", "max_episode_steps": 12}
    exact, sample = (evaluate(**game, episodes=count) for count in (None, 1000))
    assert [band.distance for band in exact.distance_bands] == [2, 3, 4, 5]
    for true, band in zip(exact.distance_bands, sample.distance_bands, strict=True):
        assert (true.mean_moves_interval, true.win_rate_interval) == (None, None)
        assert band.mean_moves_interval[0] < true.mean_moves < band.mean_moves_interval[1]
        wins = binomtest(round(band.win_rate * band.episodes), band.episodes)
        assert band.win_rate_interval == pytest.approx([*wins.proportion_ci()])
    assert {bad.episodes for bad in sample.worst_starts} == {1000 / 125}

    command = ["evaluate", "LadderTiny-v0", "--agent", "random", "--max-episode-steps", 12]
    _, bands, worst = cli(*command, "--episodes", 1000).out.split("\n\n")
    assert bands.count("(95%: ") == 8
    assert "bad luck" in worst
    assert not {"(95%:", "luck"} & set(cli(*command).out.split())


def test_bands_join_neighbouring_distances_and_leave_none_out():
    score = evaluate("Maze-v0", "wall-follower")
    assert len(score.distance_bands) <= 10 < len(score.by_distance)
    for band in score.distance_bands:
        rows = [r for r in score.by_distance if band.distance <= r.distance <= band.furthest]
        counts, moves = np.transpose([(row.episodes, row.mean_moves) for row in rows])
        assert band.mean_moves == pytest.approx(np.average(moves, weights=counts))
    assert sum(band.episodes for band in score.distance_bands) == score.episodes
