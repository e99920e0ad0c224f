import json
import pickle
from dataclasses import asdict, replace

import numpy as np
import pytest

from cylinder_agents import GroundTruth, compare, evaluate, load_agent, record
from cylinder_envs import CylinderError

UP, LEFT = 2, 0
SHORT = {"max_episode_steps": 12}


def test_results_by_start_are_arrays_beside_the_json(tmp_path):
    score, truth = evaluate("Maze-v0", "wall-follower"), GroundTruth("Maze-v0")
    found = score.by_start
    assert [truth.row_of(start) for start in found.starts] == truth.starts.tolist()
    assert found.reference_moves.sum() == 932
    for place in (0, 17, 35):
        file = tmp_path / f"{place}.jsonl"
        tally = record("Maze-v0", "wall-follower", file, start=found.starts[place])
        assert (found.moves[place], found.wins[place]) == (tally.mean_moves, tally.wins)
    assert "by_start" not in json.dumps(asdict(score)) + repr(score)
    assert score == evaluate("Maze-v0", "wall-follower")
    for copy in (replace(score, agent="other"), pickle.loads(pickle.dumps(score))):
        assert copy.by_start.starts.tolist() == list(range(45, 81))

    sampled = evaluate("MazeClassic-v0", "random", episodes=100)
    assert set(sampled.by_start.episodes) == {3}
    assert sampled.by_start.moves.mean() == pytest.approx(sampled.mean_moves)


def test_two_exact_scores_have_an_exact_difference(cli):
    command = ["compare", "Maze-v0", "--agent", "optimal", "--versus", "random"]
    found, random = cli(*command, "--json").json(), evaluate("Maze-v0", "random")
    assert (found["exact"], found["mean_moves_difference_interval"]) == (True, None)
    assert found["mean_moves_difference"] == pytest.approx(932 / 36 - random.mean_moves)
    assert found["win_rate_difference"] == pytest.approx(1 - random.win_rate)
    assert found["b"] == asdict(random)
    assert "optimal minus random, from the same starts of Maze-v0: exact" in cli(*command).out


def test_pairing_takes_out_the_luck_of_the_deal():
    found = compare("MazeRandom-v0", "wall-follower", "wall-follower", episodes=300, seed=4)
    assert found.a == evaluate("MazeRandom-v0", "wall-follower", episodes=300, seed=4)
    assert (found.exact, found.mean_moves_difference) == (False, 0)
    assert np.ptp(found.mean_moves_difference_interval) < np.ptp(found.a.mean_moves_interval) / 1.5


class Remembering:
    """Plays as `omniscient` does, but has a state, so that its score cannot be computed."""

    def __init__(self, options):
        self.agent = load_agent("MazeRandom-v0", "omniscient", **options)

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return self.agent.predict(observation)[0], np.zeros(len(observation))


@pytest.mark.heavy
def test_an_exact_agent_is_paired_by_what_it_expects_from_each_start():
    options = {"levels": 60, "reveal": True, "observation": "raw", "max_episode_steps": 40}
    found = compare("MazeRandom-v0", "omniscient", Remembering(options), **options)
    assert (found.a.exact, found.b.exact, found.b.starts < found.a.starts) == (True, False, True)
    assert found.mean_moves_difference == 0 != found.a.mean_moves - found.b.mean_moves

    found = compare("MazeClassic-v0", "optimal", "random", episodes=72, **SHORT)
    assert (found.a.exact, found.exact, found.episodes) == (True, False, 72)
    assert found.mean_moves_difference == pytest.approx(7.5 - found.b.mean_moves)


def test_agents_must_play_the_same_game():
    short, usual = load_agent("Maze-v0", "random", **SHORT), load_agent("Maze-v0", "random")
    with pytest.raises(CylinderError, match="their max_episode_steps is 12 and 200"):
        compare("Maze-v0", short, usual)


class Moody:
    """Tosses one coin for a whole batch, and then goes up to the exit, or left for ever."""

    def __init__(self, chance):
        self.chance = chance

    def reseed(self, seed):
        self.random = np.random.default_rng([seed, int(self.chance * 100)])

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        if state is None:
            state = np.full(len(observation), UP if self.random.random() < self.chance else LEFT)
        return state, state


def moody(chance):
    """From the rows 5 to 8 it takes 6 to 9 moves to go up and out."""
    return Moody(chance), chance * 7.5 + (1 - chance) * 12, chance


def covered(a, b, runs, **settings):
    """How often each interval held the true difference, and the mean width of the one for wins."""
    found = [compare("MazeClassic-v0", a[0], b[0], seed=seed, **SHORT, **settings) for seed in runs]
    assert not any(each.exact for each in found)
    moves = np.array([each.mean_moves_difference_interval for each in found]) - (a[1] - b[1])
    wins = np.array([each.win_rate_difference_interval for each in found]) - (a[2] - b[2])
    shares = [np.mean((ends[:, 0] <= 0) & (ends[:, 1] >= 0)) for ends in (moves, wins)]
    return min(shares), np.ptp(wins, axis=1).mean()


def test_the_interval_has_its_coverage_where_only_one_is_exact():
    random = evaluate("MazeClassic-v0", "random", **SHORT)
    truths = ("random", random.mean_moves, random.win_rate), ("optimal", 7.5, 1)
    share, width = covered(*truths, range(40), episodes=72)
    assert (share >= 0.95, width < 0.1) == (True, True)


@pytest.mark.heavy
@pytest.mark.parametrize("b", [moody(0.3), ("optimal", 7.5, 1)], ids=["both", "one"])
def test_the_interval_has_its_coverage_where_a_batch_shares_its_chance(b):
    share, width = covered(moody(0.6), b, range(60), episodes=1500)
    assert share >= 0.9  # a true 95% falls below this in one such test of thirty
    assert width < 0.6
