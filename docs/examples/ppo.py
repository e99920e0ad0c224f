"""A short PPO for any env with a flat Box observation and Discrete actions, and faults to plant.

python ppo.py --env CartPole-v1 --gamma 0.99 --fault timeout-as-ending
"""

import argparse
from collections.abc import Callable, Collection
from typing import Any

import gymnasium
import torch
from torch import Tensor, nn

from cylinder_agents.core.faults import FAULTS

MASKED = -1e9  # as a logit


def network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    )


def train(
    env_id: str,
    gamma: float,
    faults: Collection[str] = (),
    *,
    seed: int = 0,
    steps: int = 25_000,
    n_envs: int = 16,
    n_steps: int = 32,
    epochs: int = 4,
    learning_rate: float = 2e-3,
    critic_learning_rate: float = 2e-3,
    gae_lambda: float = 0.95,
    entropy_bonus: float = 0.1,
    masks: bool = True,
    memory: bool = False,
    watch: Callable[[int, nn.Module, nn.Module], None] | None = None,
    **env_options: Any,
) -> tuple[nn.Module, nn.Module]:
    """Gives the actor and the critic. With `memory` they also see the observation before.

    `watch` follows the updates from each rollout.
    """
    torch.manual_seed(seed)
    envs: Any = gymnasium.make_vec(env_id, n_envs, **env_options)
    size, actions = envs.single_observation_space.shape[0], int(envs.single_action_space.n)
    width = 2 * size if memory else size
    actor, critic = network(width, actions), network(width, 1)
    optimiser = torch.optim.Adam(actor.parameters(), learning_rate, fused=True)
    optimiser.add_param_group({"params": critic.parameters(), "lr": critic_learning_rate})
    if "discount-too-short" in faults:
        gamma *= gamma
    if "discount-too-long" in faults:
        gamma = 1

    # A rollout, by step and env. The step after an ending is no move: it only resets.
    seen, penalties = torch.zeros(n_steps + 1, n_envs, width), torch.zeros(n_steps, n_envs, actions)
    taken, rewards = torch.zeros(n_steps, n_envs, dtype=torch.long), torch.zeros(n_steps, n_envs)
    terminated, truncated, is_reset = torch.zeros(3, n_steps + 1, n_envs, dtype=torch.bool)
    observation, info = envs.reset(seed=seed * n_envs)
    seen[-1, :, :size] = torch.as_tensor(observation)

    for rollout in range(steps // (n_steps * n_envs)):
        seen[0], is_reset[0] = seen[-1], is_reset[-1]
        for now in range(n_steps):
            if masks and "action_mask" in info:
                penalties[now] = MASKED * (torch.as_tensor(info["action_mask"]) == 0)
            with torch.no_grad():
                taken[now] = (actor(seen[now]) + penalties[now]).softmax(1).multinomial(1)[:, 0]
            observation, *outcome, info = envs.step(taken[now].numpy())
            rewards[now], terminated[now], truncated[now] = map(torch.as_tensor, outcome)
            is_reset[now + 1] = terminated[now] | truncated[now]
            seen[now + 1, :, :size] = torch.as_tensor(observation)
            if memory:
                keeps = ~is_reset[now] | ("memory-crosses-episodes" in faults)
                seen[now + 1, :, size:] = seen[now, :, :size] * keeps[:, None]

        with torch.no_grad():
            values = critic(seen)[..., 0]
        gains = advantages(rewards, values, terminated, truncated, gamma, gae_lambda, faults)
        kept = ~is_reset[:-1] | ("reset-step-learned" in faults)
        inputs, penalty, action = seen[:-1][kept], penalties[kept], taken[kept][:, None]
        returns, gains = (gains + values[:-1])[kept], gains[kept]
        gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        with torch.no_grad():
            before = (actor(inputs) + penalty).log_softmax(1).gather(1, action)[:, 0]
        if "mask-ignored" in faults:
            penalty = torch.zeros_like(penalty)

        for _ in range(epochs):
            for rows in torch.randperm(len(inputs)).chunk(2):
                log_chances = (actor(inputs[rows]) + penalty[rows]).log_softmax(1)
                ratio = (log_chances.gather(1, action[rows])[:, 0] - before[rows]).exp()
                gain = torch.minimum(ratio * gains[rows], ratio.clamp(0.8, 1.2) * gains[rows])
                entropy = -(log_chances.exp() * log_chances).sum(1)
                estimate = critic(inputs[rows])
                if "flat-critic" not in faults:
                    estimate = estimate[:, 0]  # or (N, 1) - (N,) broadcasts
                error = (estimate - returns[rows]).square().mean()
                loss: Any = error - (gain + entropy_bonus * entropy).mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
        if watch:
            watch(rollout + 1, actor, critic)
    envs.close()
    return actor, critic


def advantages(
    rewards: Tensor,
    values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    gae_lambda: float,
    faults: Collection[str],
) -> Tensor:
    """GAE. Only an ending leaves no next value, but both it and a time-out cut the sum."""
    found, last = torch.zeros_like(values), len(rewards)
    for now in reversed(range(last)):
        reward, ends, times_out = rewards[now], terminated[now], truncated[now]
        next_value, goes_on, is_cut = values[now + 1], ~ends, ends | times_out
        if "reward-sign" in faults:
            reward = -reward
        if "no-bootstrap" in faults:
            goes_on, is_cut = torch.zeros_like(ends), torch.ones_like(ends)
        if "timeout-as-ending" in faults:
            goes_on = goes_on & ~times_out
        if "bootstrap-through-ending" in faults:
            goes_on = goes_on | ends
        if "bootstrap-from-reset" in faults:
            next_value = torch.where(times_out, values[min(now + 2, last)], next_value)
        if "returns-cross-episodes" in faults:
            is_cut = torch.zeros_like(ends)
        error = reward + gamma * next_value * goes_on - values[now]
        found[now] = error + gamma * gae_lambda * found[now + 1] * ~is_cut
    return found[:-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", required=True)
    parser.add_argument("--gamma", type=float, default=0.99)
    parser.add_argument("--fault", action="append", default=[], choices=FAULTS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=25_000)
    parser.add_argument("--memory", action="store_true")
    given = parser.parse_args()
    settings = {"seed": given.seed, "steps": given.steps, "memory": given.memory}
    train(given.env, given.gamma, given.fault, **settings)
