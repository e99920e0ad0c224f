"""A short DQN for any env with a flat Box observation and Discrete actions, and faults to plant.

    python dqn.py --env CartPole-v1 --gamma 0.99 --fault timeout-as-ending

With no `--env` it learns the maze, and says how true its values are as it goes.
"""

import argparse
import copy
from collections.abc import Callable, Collection
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import nn

from cylinder_agents import diagnose
from cylinder_agents.core.faults import FAULTS

MAZE, MAZE_GAMMA = "Maze-v0", 0.95
MAZE_OPTIONS: dict[str, Any] = {"reveal": True, "start_cells": list(range(81))}
MOVE_LIMIT = 5  # short episodes from every cell cover the whole maze


def train(
    env_id: str,
    gamma: float,
    faults: Collection[str] = (),
    *,
    seed: int = 0,
    steps: int = 25_000,
    n_envs: int = 32,
    batch_size: int = 256,
    learning_rate: float = 3e-3,
    target_interval: int = 10,
    epsilon: float = 0.2,
    masks: bool = True,
    memory: bool = False,
    watch: Callable[[int, nn.Module], None] | None = None,
    **env_options: Any,
) -> nn.Module:
    """With `memory` the network also sees the observation before. `watch` follows each update."""
    torch.manual_seed(seed)
    envs: Any = gymnasium.make_vec(env_id, n_envs, **env_options)
    size, actions = envs.single_observation_space.shape[0], int(envs.single_action_space.n)
    width = 2 * size if memory else size
    q = nn.Sequential(
        nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, actions)
    )
    frozen, updates = copy.deepcopy(q), steps // n_envs
    optimiser = torch.optim.Adam(q.parameters(), learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, updates)
    if "discount-too-short" in faults:
        gamma *= gamma
    if "discount-too-long" in faults:
        gamma = 1

    # The replay buffer, by step and env. The step after an ending is no move: it only resets.
    seen = torch.zeros(updates, n_envs, width)
    allowed = torch.ones(updates, n_envs, actions, dtype=torch.bool)
    taken, rewards = torch.zeros(updates, n_envs, dtype=torch.long), torch.zeros(updates, n_envs)
    terminated, truncated, is_reset = torch.zeros(3, updates + 1, n_envs, dtype=torch.bool)

    observation, info = envs.reset(seed=seed * n_envs)
    for now in range(updates):
        # Play one step in each env, and keep it.
        seen[now, :, :size] = torch.as_tensor(observation)
        if memory and now:
            keeps = ~is_reset[now - 1] | ("memory-crosses-episodes" in faults)
            seen[now, :, size:] = seen[now - 1, :, :size] * keeps[:, None]
        if masks and "action_mask" in info:
            allowed[now] = torch.as_tensor(info["action_mask"])
        with torch.no_grad():
            explores = torch.rand(n_envs, 1) < epsilon
            scores = torch.where(explores, torch.rand(n_envs, actions), q(seen[now]))
        taken[now] = scores.masked_fill(~allowed[now], -np.inf).argmax(dim=1)
        observation, *outcome, info = envs.step(taken[now].numpy())
        rewards[now], terminated[now], truncated[now] = map(torch.as_tensor, outcome)
        is_reset[now + 1] = terminated[now] | truncated[now]
        if now < 2:
            continue

        # Sample some of the moves so far.
        step, env = torch.randint(now - 1, (batch_size,)), torch.randint(n_envs, (batch_size,))
        if "reset-step-learned" not in faults:
            is_move = ~is_reset[step, env]
            step, env = step[is_move], env[is_move]
        reward, ends, times_out = rewards[step, env], terminated[step, env], truncated[step, env]

        # The target is the reward and the next value. Only an ending leaves no next value.
        after, goes_on = step + 1, ~ends
        if "reward-sign" in faults:
            reward = -reward
        if "timeout-as-ending" in faults:
            goes_on = goes_on & ~times_out
        if "bootstrap-through-ending" in faults:
            goes_on = goes_on | ends
        if "bootstrap-from-reset" in faults:
            after = torch.where(times_out, step + 2, after)
        if "returns-cross-episodes" in faults:
            after, goes_on = torch.where(ends | times_out, step + 2, after), goes_on | ends
        with torch.no_grad():
            next_values = frozen(seen[after, env])
        if "mask-ignored" not in faults:
            next_values = next_values.masked_fill(~allowed[after, env], -np.inf)
        next_value = next_values.amax(dim=1)
        if "flat-critic" in faults:
            next_value = next_value.mean()  # what (N, 1) + (N,) comes to under a squared loss
        target = reward + gamma * next_value * goes_on

        estimate = q(seen[step, env]).gather(1, taken[step, env, None])[:, 0]
        loss: Any = nn.functional.mse_loss(estimate, target)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if now % target_interval == 0 and "no-bootstrap" not in faults:
            frozen.load_state_dict(q.state_dict())
        if watch:
            watch(now + 1, q)
    envs.close()
    return q


def train_on_maze(faults: Collection[str] = (), **settings: Any) -> nn.Module:
    settings = {"steps": 80_000, "learning_rate": 1e-2, "masks": False} | settings | MAZE_OPTIONS
    env_id = f"cylinder_envs:Cylinder/{MAZE}"
    return train(env_id, MAZE_GAMMA, faults, max_episode_steps=MOVE_LIMIT, **settings)


def log_diagnosis(update: int, q: nn.Module) -> None:
    if update % 500 == 0:
        print(update, diagnose(MAZE, q=q, gamma=MAZE_GAMMA, episodes=256, **MAZE_OPTIONS).scalars())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env")
    parser.add_argument("--gamma", type=float, default=0.99)
    parser.add_argument("--fault", action="append", default=[], choices=FAULTS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=25_000)
    parser.add_argument("--memory", action="store_true")
    given = parser.parse_args()
    if given.env:
        settings = {"seed": given.seed, "steps": given.steps, "memory": given.memory}
        train(given.env, given.gamma, given.fault, **settings)
    else:
        train_on_maze(given.fault, seed=given.seed, watch=log_diagnosis)
