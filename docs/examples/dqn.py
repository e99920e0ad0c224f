"""A short DQN that learns the maze, and says how true its values are as it goes."""

import copy
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from cylinder_agents import diagnose

ENV = "Maze-v0"
OPTIONS: dict[str, Any] = {"reveal": True, "start_cells": list(range(81))}
MOVE_LIMIT = 5  # short episodes from every cell cover the whole maze
GAMMA, EPSILON = 0.95, 0.2
UPDATES, ENVS, BATCH_SIZE = 2000, 32, 256
LEARNING_RATE, TARGET_INTERVAL = 1e-2, 10

Target = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def td_target(reward: Tensor, next_value: Tensor, terminated: Tensor, truncated: Tensor) -> Tensor:
    """Nothing follows a win. A time-out only stops us watching, so the next value still counts."""
    return reward + GAMMA * next_value * ~terminated


def train(seed: int = 0, target: Target = td_target, log_every: int | None = None) -> nn.Module:
    torch.manual_seed(seed)
    envs: Any = gymnasium.make_vec(
        f"cylinder_envs:Cylinder/{ENV}",
        ENVS,
        autoreset_mode="Disabled",
        max_episode_steps=MOVE_LIMIT,
        **OPTIONS,
    )
    inputs, actions = envs.single_observation_space.shape[0], int(envs.single_action_space.n)
    q = nn.Sequential(
        nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, actions)
    )
    frozen = copy.deepcopy(q)
    optimiser = torch.optim.Adam(q.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, UPDATES)
    replay: list[Tensor] = []

    observation, _ = envs.reset(seed=seed)
    for update in range(UPDATES):
        # Play one move in each env, and keep it.
        with torch.no_grad():
            greedy = q(torch.as_tensor(observation)).argmax(dim=1)
        action = torch.where(torch.rand(ENVS) < EPSILON, torch.randint(actions, (ENVS,)), greedy)
        reached, reward, terminated, truncated, _ = envs.step(action.numpy())
        move = (observation, action, reward.astype(np.float32), reached, terminated, truncated)
        parts = [torch.as_tensor(part) for part in move]
        replay = replay or [part.new_empty(UPDATES * ENVS, *part.shape[1:]) for part in parts]
        for column, part in zip(replay, parts, strict=True):
            column[update * ENVS : (update + 1) * ENVS] = part
        observation, ended = reached, terminated | truncated
        if ended.any():
            observation, _ = envs.reset(options={"reset_mask": ended})

        # Learn from a sample of all the moves so far.
        rows = torch.randint((update + 1) * ENVS, (BATCH_SIZE,))
        before, taken, paid, after, won, timed_out = (column[rows] for column in replay)
        with torch.no_grad():
            wanted = target(paid, frozen(after).amax(dim=1), won, timed_out)
        loss: Any = nn.functional.mse_loss(q(before).gather(1, taken[:, None])[:, 0], wanted)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if update % TARGET_INTERVAL == 0:
            frozen.load_state_dict(q.state_dict())

        if log_every and (update + 1) % log_every == 0:
            print(update + 1, diagnose(ENV, q=q, gamma=GAMMA, episodes=256, **OPTIONS).scalars())
    return q


if __name__ == "__main__":
    train(log_every=500)
