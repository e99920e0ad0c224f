"""A sample asks its critic as little as it can, and still has the right estimate at each move."""

import gymnasium
import numpy as np
import pytest

from cylinder_agents import diagnose

LIMIT = 40


@pytest.mark.parametrize(
    "options", [{"observation": "raw"}, {"observation": "raw", "reveal": True}, {"history": 1}]
)
def test_the_mean_estimate_is_that_of_the_moves_played(options):
    env = gymnasium.make("Cylinder/MazeClassic-v0", max_episode_steps=LIMIT, **options)
    weights = np.random.default_rng(3).normal(size=(env.observation_space.shape[0], 4))

    def q(seen):
        return np.sin(seen @ weights)

    estimates = []
    for cell in range(45, 81):
        seen, endings = env.reset(options={"start": cell})[0], []
        while not any(endings):
            estimates.append(q(seen).max())
            seen, _, *endings, _ = env.step(q(seen).argmax())
    found = diagnose(
        "MazeClassic-v0", q=q, gamma=0.9, episodes=64, max_episode_steps=LIMIT, **options
    )
    assert found.visited.estimate == pytest.approx(np.mean(estimates))
