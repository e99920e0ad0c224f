"""Our own learners, on ladders small enough to learn in seconds."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from cylinder_agents import GroundTruth, evaluate, load_agent, record, train
from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import play
from cylinder_agents.core.task import Task
from cylinder_agents.learning.config import load_config
from cylinder_agents.learning.learner import learner_class
from cylinder_agents.learning.muon import orthogonalised
from cylinder_agents.learning.run import Run
from cylinder_agents.learning.training import _torch_threads
from cylinder_agents.learning.value.lookahead import Beam, Lookahead
from cylinder_agents.solvers.numbered import NumberedSpace
from cylinder_envs import CylinderError, read_episodes

TABLE = """
algorithm = "QLearning"
n_envs = 1024
options = { observation = "index", speed_sum = 1 }
training_options = { any_tier = true }
"""
VALUE = """
algorithm = "ValueLearning"
n_envs = 256
options = { forecast = true, speed_sum = 1 }
hyperparameters = { net_arch = [32, 32], groups = 16 }
"""
PQN = """
algorithm = "PQN"
options = { speed_sum = 1, max_episode_steps = 20 }
hyperparameters = { net_arch = [16, 16] }
"""
GRU = """
algorithm = "GruPPO"
options = { speed_sum = 1, max_episode_steps = 20 }
hyperparameters = { width = 16, gru_size = 16, n_steps = 8, gamma = 0.7 }
"""


@pytest.fixture
def config(tmp_path):
    def write(text, steps=2048, env="Ladder-v0"):
        head = f'env = "{env}"\nsteps = {steps}\nevaluations = 2'
        (tmp_path / "mine.toml").write_text(head + text)
        return tmp_path / "mine.toml"

    return write


def test_q_learning_finds_the_solvers_distances(config, tmp_path):
    run = Run.open(train(config(TABLE, 45_000_000), tmp_path / "run"))
    distances = GroundTruth("Ladder-v0", speed_sum=1).distances
    table = run.load("latest.safetensors")[0]["table"]
    assert (table[: len(distances)].min(axis=1) == distances).all()
    assert evaluate("Ladder-v0", run.folder / "latest.safetensors").ratio == 1


def test_value_learning_plays_well_and_better_with_a_search(config, tmp_path):
    run = train(config(VALUE, 150_000), tmp_path / "run")
    glance, search = (evaluate("Ladder-v0", f"{run}{suffix}") for suffix in ("", "+search"))
    assert (glance.method, search.method, search.play) == ("computed", "sampled", "search")
    assert search.ratio < glance.ratio < 1.3 < evaluate("Ladder-v0", "greedy", speed_sum=1).ratio

    record("Ladder-v0", f"{run}+search", tmp_path / "a.jsonl")
    (episode,) = read_episodes(tmp_path / "a.jsonl")
    assert (episode.player, episode.outcome) == ("mine+search", "won")


@pytest.mark.parametrize("text", [TABLE, VALUE, PQN, GRU], ids=["table", "value", "pqn", "gru"])
def test_they_repeat_resume_and_never_ask_the_solver(config, tmp_path, monkeypatch, text):
    def weights(name, stop=False, **arguments):
        with monkeypatch.context() as patch:
            save = Run.save

            def save_and_stop(run, file, arrays, metrics, *earlier):
                save(run, file, arrays, metrics, *earlier)
                if stop and metrics.steps and file.startswith("latest"):
                    raise KeyboardInterrupt

            patch.setattr(Run, "save", save_and_stop)
            run = Run.open(train(config(text, 4096), tmp_path / name, **arguments))
        return joined(run.load("latest.safetensors")[0])

    def joined(arrays):
        return np.concatenate([arrays[name].ravel() for name in sorted(arrays)])

    def asked(*_):
        pytest.fail("The solver was asked.")

    # A run's curve is marked by the solver, so here the learner works alone, from first to last.
    settings = load_config(config(text, 4096))
    with monkeypatch.context() as patch, _torch_threads(settings.threads):
        patch.setattr(NumberedSpace, "distances", property(asked))
        patch.setattr(NumberedSpace, "solve", asked, raising=False)
        with pytest.raises(pytest.fail.Exception):
            GroundTruth("Ladder-v0", speed_sum=1).distances.max()
        learner = learner_class(settings)(settings, 0, None)
        learner.learn(SimpleNamespace(offer=id, take=id))
        agent = learner.agent(settings, learner.arrays(), settings.task)
        play(agent, settings.task.draw_starts(4, seed=0))
    assert (weights("one") == joined(learner.arrays())).all()
    assert (weights("one", resume=True) != weights("other", seed=1)).any()
    with pytest.raises(KeyboardInterrupt):
        weights("cut", stop=True)
    halfway = Run.open(tmp_path / "cut").metrics()
    weights("cut", resume=True)
    *before, last = Run.open(tmp_path / "cut").metrics()
    assert (before, last.steps >= 4096) == (halfway, True)


@pytest.mark.parametrize(("evaluations", "width"), [(5, 1), (29, 8), (200, 8)])
def test_a_search_keeps_to_its_budget_and_is_perfect_with_a_perfect_value(evaluations, width):
    task, distances = (
        Task.of("Ladder-v0", {"observation": "raw"}),
        GroundTruth("Ladder-v0").distances,
    )
    beam, starts = Beam(evaluations, width), task.draw_starts(50, seed=0)
    perfect = Lookahead(task, lambda numbers: distances[numbers], beam)
    assert (play(Agent("", perfect, task), starts).moves == distances[starts]).all()

    asked = []
    blind = Lookahead(task, lambda states: asked.extend(states) or np.ones(len(states)), beam)
    blind.predict(np.array([2] * 8 + [1]))
    assert min(evaluations // 2, 5) <= len(asked) <= evaluations


def test_a_search_finds_a_win_that_its_value_does_not_see():
    task = Task.of("Ladder-v0", {"observation": "raw"})
    starts = np.flatnonzero(GroundTruth("Ladder-v0").distances == 3)[::20_000]
    blind = Lookahead(task, lambda numbers: np.ones(len(numbers)), Beam(155, 25))
    assert set(play(Agent("", blind, task), starts).moves) == {3}


def test_only_a_value_network_can_search():
    with pytest.raises(CylinderError, match="'random' cannot search"):
        load_agent("Ladder-v0", "random+search")


@pytest.mark.parametrize("shape", [(24, 96), (96, 24)])
def test_muon_keeps_a_matrixs_directions_and_levels_their_sizes(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    sizes = left.T @ orthogonalised(torch.tensor(matrix)).numpy() @ right.T
    assert np.allclose(sizes, np.diag(sizes.diagonal()))
    assert np.allclose(sizes.diagonal(), 1, atol=0.35)


@pytest.mark.parametrize(
    ("env", "text", "message"),
    [
        ("Ladder-v0", TABLE.replace("index", "raw"), 'needs observation = "index"'),
        ("Ladder-v0", TABLE + "hyperparameters = { gamma = 0.9 }", "takes no hyperparameters"),
        ("Maze-v0", '\nalgorithm = "QLearning"\noptions.observation = "index"', "reveal = true"),
        ("Maze-v0", '\nalgorithm = "ValueLearning"', "a game that hides nothing"),
        ("Ladder-v0", VALUE.replace("groups", "grups"), "Did you mean 'groups'"),
        ("Ladder-v0", VALUE.replace("16", "10_000_000_000"), "GiB, mostly for the network"),
        ("Ladder-v0", VALUE.replace("groups = 16", "search_evaluations = 4"), "at least 5"),
        ("Ladder-v0", VALUE.replace("groups = 16", "learning_rate = 1e30"), "diverged"),
    ],
)
def test_what_they_cannot_do_is_named(config, tmp_path, env, text, message):
    with pytest.raises(CylinderError, match=message):
        train(config(text, env=env), tmp_path / "run")
