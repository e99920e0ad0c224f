"""Policies whose scores must not be called exact, and what asking a policy may cost."""

import random
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
import torch

from cylinder_agents import GroundTruth, evaluate, record
from cylinder_envs import CylinderError, read_episodes

UP = 2


class OneCoinPerCall:
    def __init__(self, coins, chance=0.05):
        self.coins, self.chance = coins, chance

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        action = self.coins.randrange(4) if self.coins.random() < self.chance else UP
        return np.full(len(observation), action), None


class BatchNormalised:
    weights = np.random.default_rng(0).normal(size=(31, 4))

    def __init__(self, noise=0):
        self.noise, self.random = noise, np.random.default_rng(0)

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        scaled = (observation - observation.mean(0)) / (observation.std(0) + 1e-5)
        noise = self.noise * self.random.gumbel(size=(len(observation), 4))
        return (scaled @ self.weights + [0, 0, 0.5, 0] + noise).argmax(1), None


class Announces:
    """It says that it plays by one set of weights for its keys, and plays by another."""

    def __init__(self, said, played, heeds_masks=False):
        self.said, self.played, self.heeds_masks = np.array(said), np.array(played), heeds_masks
        self.random = np.random.default_rng(0)

    def action_probabilities(self, observation):
        return np.tile(self.said / self.said.sum(), (len(observation), 1))

    def predict(
        self, observation, action_masks, state=None, episode_start=None, deterministic=False
    ):
        waits = self.random.exponential(size=action_masks.shape)
        return (self.played * (action_masks | (not self.heeds_masks)) / waits).argmax(axis=1), None


def alone_in_an_env(policy, cell):
    env = gymnasium.make("Cylinder/MazeClassic-v0")
    (observation, _), state, actions, over = env.reset(options={"start": cell}), None, [], False
    while not over:
        (action,), state = policy.predict(observation[None], state, np.array([not actions]), True)
        observation, _, *endings, _ = env.step(action)
        actions, over = [*actions, action], any(endings)
    return actions


def test_a_coin_for_the_whole_batch_is_never_exact_and_its_intervals_cover():
    mixed = Announces([1, 1, 77, 1], [1, 1, 77, 1])  # the same chances, with a coin for each
    truth = evaluate("MazeClassic-v0", mixed)
    scores = [
        evaluate("MazeClassic-v0", OneCoinPerCall(random.Random(n)), episodes=720)
        for n in range(20)
    ]
    assert (truth.exact, any(score.exact for score in scores)) == (True, False)
    low, high = np.array([score.mean_moves_interval for score in scores]).T
    assert np.sum((low < truth.mean_moves) & (truth.mean_moves < high)) >= 18


@pytest.mark.parametrize("draw", [random.random, np.random.rand, lambda: float(torch.rand(1))])
def test_chance_too_rare_to_show_is_caught_by_its_generator(draw):
    score = evaluate(
        "MazeClassic-v0", lambda seen: np.full(len(seen), UP - (draw() < 1e-12)), episodes=36
    )
    assert (score.exact, score.mean_moves, "global random" in score.note) == (False, 7.5, True)


def test_a_policy_that_reads_its_whole_batch_is_played_alone(tmp_path):
    expected = np.mean([len(alone_in_an_env(BatchNormalised(), cell)) for cell in range(45, 81)])
    score = evaluate("MazeClassic-v0", BatchNormalised(), episodes=360)
    assert (score.exact, score.mean_moves, score.play) == (False, expected, "greedy")
    assert "depend on the rest of the batch" in score.note
    assert record("MazeClassic-v0", BatchNormalised(), tmp_path / "a", episodes=200).wins == 200
    with pytest.raises(CylinderError, match=r"moves alone, but .* in a batch"):
        evaluate("MazeClassic-v0", BatchNormalised(noise=0.1))


@pytest.mark.parametrize(
    ("played", "heeds_masks"),
    [([1] * 5, True), ([1, 1, 1, 1, 1.2], False), ([1, 0, 0, 0, 0], False)],
    ids=["masks only in play", "another mix", "no chance at all"],
)
def test_probabilities_that_predict_does_not_follow_are_not_computed_over(played, heeds_masks):
    score = evaluate(
        "Ladder-v0", Announces([1] * 5, played, heeds_masks), deterministic=False, speed_sum=1
    )
    assert (score.exact, "does not draw from" in score.note) == (False, True)


def test_too_few_moves_to_check_are_not_called_exact():
    def up(observation):
        return np.full(len(observation), UP)

    few, enough = (evaluate("MazeClassic-v0", up, episodes=n, start_cells=[45]) for n in (2, 50))
    assert (few.exact, enough.exact, few.mean_moves, enough.mean_moves) == (False, True, 6, 6)


class Counts:
    """Goes up, but for every third move. It counts its moves in a state of the given layout."""

    def __init__(self, pack, unpack):
        self.pack, self.unpack, self.asked = pack, unpack, 0

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        self.asked += len(observation)
        assert observation[:, 4:26].any(axis=1).all()  # a won game shows no row
        count = (
            np.where(episode_start, 0, 0 if episode_start.all() else self.unpack(self, state)) + 1
        )
        return np.where(count % 3 == 0, 3, UP), self.pack(self, count)


class Box:
    def __init__(self, count):
        self.count = count


LAYOUTS = {
    "an array": (lambda _, n: n, lambda _, state: state),
    "an LSTM's": (lambda _, n: (np.tile(n[:, None], (1, 1, 7)),) * 2, lambda _, s: s[1][0, :, 0]),
    "a dict of tensors": (lambda _, n: {"n": torch.tensor(n)}, lambda _, s: s["n"].numpy()),
    "an item for each": (lambda _, n: [Box(k) for k in n], lambda _, s: [b.count for b in s]),
    "a dict by place": (lambda _, n: dict(enumerate(n)), lambda _, s: list(s.values())),
    "an object": (lambda _, n: Box(n), lambda _, state: state.count),
    "outside the state": (lambda self, n: setattr(self, "n", n), lambda self, _: self.n),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_memory_plays_as_it_does_alone_at_three_questions_a_move(layout, tmp_path):
    expected = {c: alone_in_an_env(Counts(*LAYOUTS[layout]), c) for c in range(45, 81)}
    policy = Counts(*LAYOUTS[layout])
    score = evaluate("MazeClassic-v0", policy, episodes=200)
    assert (score.exact, score.mean_moves) == (True, np.mean([*map(len, expected.values())]))
    assert policy.asked <= 3 * score.episodes * score.mean_moves
    record("MazeClassic-v0", policy, tmp_path / "a", episodes=150)
    for episode in read_episodes(tmp_path / "a"):
        assert episode.trail.actions == expected[episode.trail.states[0].cell]


@pytest.mark.parametrize("episodes", [1, 2, 300])
@pytest.mark.parametrize("chance", [0, 1e-3, 1])
@pytest.mark.parametrize("env", ["Ladder-v0", "LadderClassic-v0", "MazeClassic-v0"])
def test_episodes_bound_the_questions(env, chance, episodes):
    asked, coin = [], OneCoinPerCall(random.Random(0), chance)
    score = evaluate(
        env, lambda seen: asked.append(len(seen)) or coin.predict(seen)[0], episodes=episodes
    )
    assert score.episodes < episodes + score.starts
    assert sum(asked) <= 3 * round(score.episodes * score.mean_moves)


def test_a_finished_episode_costs_no_question():
    asked = []
    score = evaluate(
        "MazeRandom-v0",
        lambda seen: asked.append(len(seen)) or np.full(len(seen), UP),
        episodes=3000,
        start_cells=range(9),
        max_episode_steps=20,
    )
    assert 0.05 < score.win_rate < 0.2
    assert 0 < sum(asked) - round(3000 * score.mean_moves) < 1020  # the trial is played twice


def test_a_policy_that_edits_its_observations_in_place_is_still_computed():
    def fastest_tier(observation):
        observation[:, :4] *= -1
        return 1 + observation[:, :4].argmin(axis=1)

    options = {"speed_sum": 1, "observation": "raw"}
    edited = evaluate("Ladder-v0", fastest_tier, **options)
    plain = evaluate("Ladder-v0", lambda seen: 1 + seen[:, :4].argmax(axis=1), **options)
    assert (edited.method, edited.mean_moves) == ("computed", plain.mean_moves)


def test_greedy_play_that_draws_is_not_scored_by_its_probabilities():
    class EpsilonGreedy:
        def action_probabilities(self, observation):
            return np.tile(0.001 + 0.996 * np.eye(4)[UP], (len(observation), 1))

        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            explores = (random.random() < 0.004) & (not deterministic)
            return np.full(len(observation), random.randrange(4) if explores else UP), None

    score = evaluate("MazeClassic-v0", EpsilonGreedy())
    assert (score.exact, score.play, score.mean_moves) == (False, "greedy", 7.5)


def test_a_memory_that_shows_only_in_a_rare_long_episode_is_caught():
    truth = GroundTruth("Ladder-v0", speed_sum=1)
    best, transitions = truth.action_values().argmax(axis=1), truth.transitions()
    is_visited = np.isin(truth.starts, transitions[np.arange(len(truth)), best])
    row = truth.starts[~is_visited][5]
    table = best.copy()
    table[row] = list(transitions[row]).index(row)  # a refused key

    class LosesPatience:
        env_options: ClassVar = {"observation": "index"}

        def predict(self, rows, state=None, episode_start=None, deterministic=False):
            self.moves = 0 if episode_start.all() else self.moves + 1
            return (best if self.moves > 40 else table)[rows], None

    score = evaluate("Ladder-v0", LosesPatience(), speed_sum=1)
    assert (score.exact, "memory outside its state" in score.note) == (False, True)
