"""Offline learning with d3rlpy, which pins Gymnasium 1.0. `scripts/lowest.py` runs this."""

import d3rlpy
import gymnasium
import numpy as np
import pytest

from cylinder_agents import evaluate, record


class Cloned:
    def __init__(self, learner):
        self.learner = learner

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return self.learner.predict(observation), None


def test_behaviour_cloning_of_an_export_plays_perfectly(cli, tmp_path):
    record("MazeClassic-v0", "optimal", tmp_path / "optimal.jsonl", episodes=60)
    assert cli("export", tmp_path / "optimal.jsonl", "--out", tmp_path / "optimal.npz").code == 0
    with np.load(tmp_path / "optimal.npz") as arrays:
        last_rows = np.cumsum(arrays["episode_lengths"] + 1) - 1  # d3rlpy takes T observations
        dataset = d3rlpy.dataset.MDPDataset(
            np.delete(arrays["observations"], last_rows, axis=0),
            arrays["actions"],
            arrays["rewards"],
            arrays["terminations"],
            arrays["truncations"],
            action_size=arrays["action_mask"].shape[1],
        )

    d3rlpy.seed(0)
    learner = d3rlpy.algos.DiscreteBCConfig().create()
    learner.build_with_dataset(dataset)
    assert evaluate("MazeClassic-v0", Cloned(learner)).ratio > 2
    unlogged = d3rlpy.logging.NoopAdapterFactory()
    learner.fit(dataset, 300, 300, logger_adapter=unlogged, show_progress=False)
    score = evaluate("MazeClassic-v0", Cloned(learner))
    assert (score.exact, score.win_rate, score.ratio) == (True, 1, pytest.approx(1))

    env = gymnasium.make("Cylinder/MazeClassic-v0")
    env.reset(seed=0)
    assert d3rlpy.metrics.evaluate_qlearning_with_environment(learner, env) > -20
