"""Plain functions as agents, other move limits, and what a crash shows."""

import sys

import gymnasium
import numpy as np
import pytest
import torch

from cylinder_agents import evaluate, load_agent, record
from cylinder_agents.benchmark.plan import load_suite
from cylinder_envs import CylinderError, read_episodes

MAZE, UP = "MazeClassic-v0", 2
MODULE = """
import numpy as np
import torch

def up(observations):
    return np.full(len(observations), 2)

def broken(observations):
    return lookup()

def lookup():
    return {}["weights"]

def missing(observations):
    return np.load("gone.npy")

layers = torch.nn.Linear(3, 4)
"""


def up(observations):
    return np.full(len(observations), UP)


@pytest.fixture
def _module(tmp_path, monkeypatch):
    (tmp_path / "functions.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("functions", None)


def moves_in_a_real_env(choose, **options):
    env, lengths = gymnasium.make(f"Cylinder/{MAZE}", **options), []
    game = env.unwrapped.game
    for number in game.starts:
        observation, info = env.reset(options={"start": game.start_at(number)})
        moves, ended = 0, False
        while not ended:
            observation, _, won, timed_out, info = env.step(choose(observation, info))
            moves, ended = moves + 1, won or timed_out
        lengths.append(moves)
    return np.mean(lengths)


@pytest.mark.parametrize("limit", [None, 7])
def test_a_function_scores_as_it_plays_under_any_move_limit(limit):
    score = evaluate(MAZE, up, max_episode_steps=limit)
    assert (score.agent, score.exact) == ("up", True)
    assert score.mean_moves == moves_in_a_real_env(lambda *_: UP, max_episode_steps=limit)


def test_a_function_that_takes_masks_gets_them_in_a_batch_or_alone():
    def last_useful(observations, *, action_masks):
        return 3 - action_masks[:, ::-1].argmax(axis=1)

    agent = load_agent(MAZE, last_useful, max_episode_steps=20)
    expected = moves_in_a_real_env(
        lambda seen, info: agent.predict(seen, action_masks=info["action_mask"])[0],
        max_episode_steps=20,
    )
    assert evaluate(MAZE, agent).mean_moves == expected


def test_a_torch_module_plays_in_evaluation_mode_and_is_put_back():
    class Climber(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.dropout, self.scores = torch.nn.Dropout(), torch.nn.Parameter(torch.eye(4)[UP])

        def forward(self, observations):
            return self.dropout(self.scores + 0 * observations[:, :4]).argmax(dim=1)

    module = Climber()
    assert evaluate(MAZE, module).mean_moves == 7.5
    assert module.dropout.training
    with pytest.raises(CylinderError, match="whole numbers from 0 to 3"):
        evaluate(MAZE, torch.nn.Linear(31, 5))


@pytest.mark.parametrize(
    ("agent", "options", "message"),
    [
        (lambda: 0, {}, "is not a function from a batch"),
        (object(), {}, "has no method predict"),
        (up, {"max_episode_steps": 0}, "max_episode_steps must be a whole number from 1"),
        (up, {"max_episode_steps": 10**9}, "to 100000"),
        ("random", {"frame_stack": 4}, "for SB3 models"),
    ],
)
def test_what_cannot_play_is_refused(agent, options, message):
    with pytest.raises(CylinderError, match=message):
        load_agent(MAZE, agent, **options)


@pytest.mark.usefixtures("_module")
@pytest.mark.parametrize("limit", [["--max-episode-steps", 3], ["--set", "max_episode_steps=3"]])
def test_the_commands_take_a_function_and_a_move_limit(cli, limit):
    flags = [MAZE, "--agent", "functions:up", *limit, "--json"]
    assert cli("evaluate", *flags).json()["mean_moves"] == 3
    assert cli("record", *flags, "--out", "short.jsonl").json()["mean_moves"] == 3


@pytest.mark.parametrize("agent", ["random", "pretrained"])
def test_our_own_agents_heed_a_longer_or_shorter_limit(tmp_path, agent):
    record(MAZE, agent, tmp_path / "short.jsonl", max_episode_steps=2)
    assert len(next(read_episodes(tmp_path / "short.jsonl")).trail.actions) == 2
    assert load_agent(MAZE, agent, max_episode_steps=999).task.move_limit == 999


def test_all_agents_on_a_suites_env_have_its_move_limit(tmp_path):
    def jobs(agent):
        env = f"{{ env = '{MAZE}', evaluation_options = {{ max_episode_steps = 9 }} }}"
        (tmp_path / "suite.toml").write_text(f"envs = [{env}, 'Maze-v0']\nagents = [{agent}]")
        return load_suite(tmp_path / "suite.toml").jobs

    assert [job.options for job in jobs("'random'")] == [{"max_episode_steps": 9}, {}]
    with pytest.raises(CylinderError, match="brings its own max_episode_steps"):
        jobs("{ agent = 'random', options = { max_episode_steps = 500 } }")


@pytest.mark.usefixtures("_module")
@pytest.mark.parametrize("command", [["evaluate"], ["record", "--out", "none.jsonl"]])
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("broken", ["line 9, in broken", "line 12, in lookup", "KeyError: 'weights'"]),
        ("missing", ["line 15, in missing", "FileNotFoundError"]),
        ("layers", ["in forward", "shapes cannot be multiplied"]),
    ],
)
def test_a_crash_shows_the_policys_own_frames(cli, command, name, shown):
    done = cli(*command, MAZE, "--agent", f"functions:{name}")
    assert (done.code, done.out, [line for line in shown if line not in done.err]) == (1, "", [])
    assert "cylinder_agents" not in done.err
