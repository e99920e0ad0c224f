"""Verdicts on critics whose faults, or whose innocence, are known by construction."""

import re
import shlex
import types
from functools import cache

import gymnasium
import numpy as np
import pytest
import scipy
from scipy.special import softmax

from cylinder_agents import GroundTruth, diagnose, evaluate, record
from cylinder_agents.evaluation.diagnosis import wording
from cylinder_agents.tables.envs import read_env
from cylinder_envs import read_episodes

LADDER, GAMMA = "LadderTiny-v0", 0.9


@cache
def truth(gamma=GAMMA):
    return GroundTruth(LADDER, gamma=gamma, observation="index")


def table(by_row):
    """By `index` observation, of which there are more than rows."""
    by_index = np.zeros((375, *by_row.shape[1:]), by_row.dtype)
    by_index[truth().indices()] = by_row
    return by_index


def swept(sweeps, first=0.0, last=0.0, rewards=None):
    """Value iteration from action values of `first`, where an ending is worth `last`."""
    known = truth()
    rewards = known.rewards() if rewards is None else rewards
    ends, q = 1 - known.next_values(np.ones(len(known))), np.full(rewards.shape, first)
    for _ in range(sweeps):
        q = rewards + GAMMA * (known.next_values(q.max(axis=1)) + ends * last)
    return q


def test_true_values_are_sound():
    found = diagnose(LADDER, q=table(swept(50)), gamma=GAMMA)
    assert (found.verdict, found.at_fault, found.suspects, found.resembles) == ("sound", [], [], [])
    assert (found.wasted_moves, found.optimal_moves) == (0, pytest.approx(389 / 125))
    assert "It is sound: it plays perfectly, and its critic is right." in str(found)


@pytest.mark.parametrize(
    ("fault", "values"),
    [
        ("discount-too-short", lambda: truth(GAMMA**2).action_values()),
        ("bootstrap-through-ending", lambda: swept(50, last=8)),
    ],
)
def test_a_critic_that_has_learned_a_faulty_target_is_suspected_of_it(fault, values):
    found = diagnose(LADDER, q=table(values()), gamma=GAMMA)
    assert (found.verdict, found.at_fault, found.suspects) == ("suspect", ["critic"], [fault])
    assert "cylinder-gym check" in str(found)
    assert f"Suspect: {fault}" in found._repr_html_().split("<details>")[0]


@pytest.mark.parametrize(
    ("fault", "values"),
    [
        ("reward-sign", lambda: swept(200, rewards=-truth().rewards())),
        ("discount-too-long", lambda: truth(1).action_values()),
    ],
)
def test_a_fault_that_an_optimistic_start_would_mimic_is_only_resembled(fault, values):
    found = diagnose(LADDER, q=table(values()), gamma=GAMMA)
    assert (found.verdict, found.suspects, found.resembles) == ("undertrained", [], [fault])


def test_q_learning_from_an_optimistic_start_is_not_suspected():
    env = gymnasium.make(f"Cylinder/{LADDER}", observation="index", reward="shaped")
    random, q, (state, _) = np.random.default_rng(0), np.full((375, 3), 10.0), env.reset(seed=0)
    for step in range(1, 4001):
        key = random.integers(3) if random.random() < 0.2 else q[state].argmax()
        after, reward, won, timed_out, _ = env.step(key)
        q[state, key] += 0.7 * (reward + GAMMA * q[after].max() * (not won) - q[state, key])
        state = env.reset()[0] if won or timed_out else after
        if step % 1000 == 0:
            assert diagnose(LADDER, q=q, gamma=GAMMA, reward="shaped").suspects == []


@pytest.mark.parametrize(
    "values",
    [
        *(lambda n=n, at=at: swept(n, at) for n in (1, 2, 3) for at in (0, -10, 10)),
        lambda: swept(50) * 0.3,
        lambda: swept(50) + 2,
        lambda: swept(50, rewards=truth().rewards() + 0.2),
        lambda: (swept(50) + swept(50).mean()) / 2,
    ],
)
def test_a_sound_critic_is_not_suspected_while_it_learns_or_in_other_units(values):
    assert diagnose(LADDER, q=table(values()), gamma=GAMMA).suspects == []


@pytest.mark.parametrize("env", [LADDER, "FrozenLake-v1"])
def test_a_state_value_critic_is_held_to_sampled_play_where_that_goes(env):
    known = truth() if env == LADDER else GroundTruth(env, gamma=GAMMA)
    logits = 30 * known.action_values()
    chances = softmax(logits, axis=1)
    values, visits = known.values(chances), known.occupancy(chances, horizon=100)
    is_unvisited = visits < 1e-9
    given = table if env == LADDER else np.asarray
    found = diagnose(env, logits=given(logits), v=given(values + 5 * is_unvisited), gamma=GAMMA)
    assert (found.play, found.critic.play, found.exact) == ("greedy", "sampled", True)
    assert (found.win_error, found.fitted_gamma) == pytest.approx((0, GAMMA), abs=1e-5)
    assert found.visited.true_error == pytest.approx(0, abs=1e-6)
    assert found.verdict == "sound"
    assert env != LADDER or found.unvisited.true_error > 1
    assert found.true_value == pytest.approx(values[known.starts].mean())


def test_the_entropy_of_even_chances_is_that_of_random_play():
    found = diagnose(LADDER, logits=np.zeros((375, 3)), deterministic=False)
    assert (found.entropy, found.verdict) == (pytest.approx(np.log(3)), "inconclusive")


def test_wasted_moves_are_those_of_the_score_and_the_command_shows_the_worst(
    cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    by_row = (swept(50) + np.random.default_rng(0).normal(0, 0.5, (250, 3))).argmax(axis=1)
    np.save("keys.npy", keys := table(by_row))
    (tmp_path / "sloppy.py").write_text("import numpy\nkeys = numpy.load('keys.npy')\n")
    monkeypatch.syspath_prepend(tmp_path)
    found, score = diagnose(LADDER, "sloppy:keys", gamma=GAMMA), evaluate(LADDER, keys)
    assert found.wasted_moves == pytest.approx(score.mean_moves - score.optimal_moves)

    env = gymnasium.make(f"Cylinder/{LADDER}", observation="index")

    start, moves, endings = env.reset(options={"start": found.worst_case.start})[0], 0, []
    seen = start
    while not any(endings):
        seen, _, *endings, _ = env.step(keys[seen])
        moves += 1
    wasted = np.minimum(-truth(1).values(by_row), 100) - truth().distances
    assert moves - table(truth().distances)[start] == wasted[truth().starts].max()
    for command in found.worst_case.command.splitlines():
        assert cli(*shlex.split(command)[1:]).code == 0
    assert (tmp_path / "worst.html").exists()


@pytest.mark.parametrize("is_table", [False, True])
def test_the_worst_case_of_sampled_logits_can_be_recorded(tmp_path, monkeypatch, is_table):
    monkeypatch.chdir(tmp_path)
    logits = table(truth().action_values()) if is_table else lambda seen: seen[:, :3]
    found = diagnose(LADDER, logits=logits, deterministic=False, max_episode_steps=9)
    known = {"f": logits, "record": record, "scipy": scipy, "types": types}
    exec(found.worst_case.command.splitlines()[0], known)
    (episode,) = read_episodes("worst.jsonl")
    assert episode.trail.game.write_start(episode.trail.states[0]) == found.worst_case.start
    assert 0 < max(episode.probabilities) < 1


def test_the_intervals_of_a_sample_hold_the_exact_figures():
    logits = table(truth().action_values())
    given = {"logits": logits, "v": logits.max(axis=1), "gamma": GAMMA, "deterministic": False}
    exact = diagnose(LADDER, **given)
    samples = [diagnose(LADDER, **given, episodes=256, seed=seed) for seed in range(20)]
    assert (exact.intervals, samples[0].episodes, samples[0].exact) == ({}, 256, False)
    assert "estimated from 256 episodes" in str(samples[0])
    for name in (
        "policy_value",
        "wasted_moves",
        "entropy",
        "visited/overestimation",
        "fitted_gamma",
        "win_error",
    ):
        lows, highs = np.transpose([sample.intervals[name] for sample in samples])
        holds = (lows < exact.figure(name)) & (exact.figure(name) < highs)
        assert holds.sum() >= 16, name  # at 95%, fewer happens once in 400
        assert np.median(highs - lows) < abs(exact.figure(name)), name
    assert samples[0].visited.best_first == pytest.approx(exact.visited.best_first)


@pytest.mark.parametrize(
    ("env", "agent"),
    [(LADDER, "random"), ("MazeClassic-v0", "random"), ("Maze-v0", "memoryless")],
    ids=["chance", "rare wins", "hidden state"],
)
def test_the_intervals_of_the_parts_hold_the_exact_ones(env, agent):
    given = {"gamma": GAMMA, "deterministic": False}
    exact = diagnose(env, agent, **given)
    assert (exact.exact, exact.part_intervals) == (True, {})
    truths = {f"loss/{by}/{p.at}": p.loss for by, parts in exact.loss.items() for p in parts}
    truths |= {f"distance/{r.distance}/policy_value": r.policy_value for r in exact.by_distance}
    samples = [diagnose(env, agent, **given, episodes=200, seed=seed) for seed in range(3)]
    holds = [
        low - 1e-9 <= truths[name] <= high + 1e-9
        for sample in samples
        for name, (low, high) in sample.part_intervals.items()
        if name in truths
    ]
    assert len(holds) > 30
    assert np.mean(holds) >= 0.93
    widths = [np.ptp(ends) for name, ends in samples[0].part_intervals.items() if "loss" in name]
    assert max(widths) < 1  # of the 10 that an episode could lose


def test_every_figure_of_a_sample_that_the_command_prints_has_its_error(cli):
    printed = cli("diagnose", "Maze-v0", "--agent", "memoryless", "--episodes", 30).out
    assert printed.count("≈") > 40
    assert not re.search(
        r"≈\S+(?!\S| \(\S+ to \S+\)| \(error unknown\))", " ".join(printed.split())
    )


def test_a_sample_ranks_masked_keys_as_the_policy_does():
    sample = diagnose("MazeClassic-v0", "random", gamma=0.5, episodes=20, max_episode_steps=20)
    assert sample.visited.best_first == pytest.approx(0.25, abs=0.03)


def test_the_critics_bands_are_means_over_the_play_that_it_estimates():
    given = {"logits": lambda seen: seen[:, :4], "v": lambda seen: seen[:, 4:13].argmax(1) * -1.0}
    found = diagnose("MazeClassic-v0", **given, gamma=0.5, episodes=50, max_episode_steps=30)
    cells = [cell for each in wording.by_distance(found) for row in each.rows for cell in row]
    figures = [re.fullmatch(r"≈(\S+?)%? \((\S+?)%? to (\S+?)%?\)", cell) for cell in cells]
    assert found.critic.play != found.play
    assert sum(map(bool, figures)) > 10
    for value, low, high in ([float(n.strip("<>")) for n in f.groups()] for f in figures if f):
        assert low <= value <= high


def test_luck_is_not_taken_for_a_true_critics_error():
    given = {"gamma": GAMMA, "sticky": 0.5, "observation": "index"}
    known = GroundTruth(LADDER, **given)
    q = known.action_values()
    found = diagnose(LADDER, q=lambda seen: q[known.rows_of_indices(seen)], episodes=50, **given)
    assert found.visited.true_error > 0.1
    assert found.intervals["visited/true_error"][0] == 0
    assert "or at most" in " ".join(str(found).split())


def test_one_episode_and_one_that_never_ends_leave_the_error_unknown():
    one = diagnose(LADDER, q=table(swept(50)), gamma=GAMMA, episodes=1)
    assert re.search(r"expects ≈\S+ \(error unknown\)", str(one))
    assert "at most" not in " ".join(str(one).split())  # its play has no luck
    endless = diagnose("Maze-v0", "random", episodes=9, max_episode_steps=5)
    assert (endless.policy_value, endless.intervals["policy_value"][1]) == (-np.inf, np.inf)


def test_at_gamma_1_an_interval_reaches_past_the_move_limit():
    given = {"env": LADDER, "agent": "random", "max_episode_steps": 3}
    true, found = diagnose(**given), diagnose(**given, episodes=30)
    low, high = found.intervals["policy_value"]
    assert low < true.policy_value < high < -3
    assert found.intervals["visited/policy_value"][0] < found.visited.policy_value - 1


def test_a_sample_of_our_own_player_that_holds_every_start_is_exact():
    whole, quick = (diagnose("Maze-v0", "wall-follower", episodes=n) for n in (None, 36))
    assert (quick.method, quick.intervals, quick.loss) == ("every-start", {}, whole.loss)
    assert not diagnose("Maze-v0", "wall-follower", episodes=35).exact


def test_a_sample_does_not_place_a_loss_that_may_be_luck():
    samples = [diagnose(LADDER, "optimal", episodes=9, sticky=0.5, seed=n) for n in range(4)]
    assert any(sample.gap > 0 and sample.worst_case for sample in samples)
    assert not any("arises" in str(sample) for sample in samples)


def test_the_bad_luck_of_a_few_episodes_is_not_blamed_on_perfect_play():
    given = {"gamma": GAMMA, "sticky": 0.5, "max_episode_steps": 30, "episodes": 2}
    samples = [diagnose(LADDER, "optimal", **given, seed=seed) for seed in range(8)]
    assert any(sample.wasted_moves > 1 for sample in samples)
    for sample in samples:
        assert sample.at_fault == []
        assert sample.intervals["wasted_moves"][0] <= 0
        assert sample.intervals["gap"][0] <= 0


class Toll(gymnasium.Env):
    """It never ends, and one action costs five times as much as the other."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.P = {0: {0: [(1.0, 0, -1.0, False)], 1: [(1.0, 0, -5.0, False)]}}
        self.initial_state_distrib = np.ones(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.P[0][int(action)][0][2], False, False, {}


def test_play_is_not_cleared_where_all_play_is_worth_minus_infinity():
    env, dearer = gymnasium.wrappers.TimeLimit(Toll(), 10), np.array([1])
    found = diagnose(env, dearer)
    assert (found.verdict, found.at_fault) == ("inconclusive", [])
    assert "Give a gamma below 1." in str(found)
    assert diagnose(env, dearer, gamma=GAMMA).at_fault == ["policy"]


def test_an_agent_with_memory_that_sees_everything_is_not_told_to_get_a_memory():
    keys = table(swept(50).argmax(axis=1))

    class Remembering:
        def predict(self, observation, state=None, episode_start=None, deterministic=True):
            return keys[observation], np.zeros(len(observation))

    found = diagnose(LADDER, Remembering(), v=np.zeros(375), gamma=GAMMA, observation="index")
    assert (found.critic.method, found.at_fault) == ("every-start", ["critic"])
    assert "cannot see" not in " ".join(str(found).split())


def test_a_sample_that_is_too_small_asks_for_more_episodes_though_there_is_no_critic():
    found = diagnose(LADDER, "greedy", gamma=GAMMA, episodes=1, seed=1)
    assert (found.verdict, found.at_fault) == ("inconclusive", [])
    assert "Give more episodes" in str(found)


def test_a_small_sample_neither_clears_poor_play_nor_blames_a_right_critic():
    for seed in range(4):
        found = diagnose(LADDER, "greedy", gamma=GAMMA, episodes=1, seed=seed)
        assert found.verdict == "inconclusive"
    lake, _ = read_env("FrozenLake-v1", {})
    q = GroundTruth(lake, gamma=GAMMA).action_values()
    for seed in range(20):
        assert diagnose(lake, q=q, gamma=GAMMA, episodes=10, seed=seed).at_fault == []
    assert diagnose(lake, q=q + 0.5, gamma=GAMMA, episodes=256).at_fault == ["critic"]
