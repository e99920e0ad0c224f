"""Sound learners of many kinds, chosen to look as faulty as sound code can. See check_rates.py."""

import copy
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "docs" / "examples"))


class Learner(NamedTuple):
    family: str
    name: str
    train: Callable[..., object]
    """Takes the env's id, gamma, and a keyword `seed`."""
    options: dict[str, Any]
    """For `check`."""


def example(name: str, env_id: str, gamma: float, **settings: Any) -> None:
    import_module(name).train(env_id, gamma, **settings)


def own(name: str, env_id: str, gamma: float, seed: int, steps: int = 25_000, **rest: Any) -> None:
    train = getattr(import_module(f"cylinder_agents.learning.{name}"), f"train_{name}")
    train(gymnasium.make_vec(env_id, 32), steps, seed, gamma=gamma, **rest)


def q_table(
    env_id: str,
    gamma: float,
    seed: int,
    steps: int = 25_000,
    rate: float = 0.1,
    epsilon: float = 0.1,
    first_value: float = 0.0,
    tau: float = 1.0,
    shaped: Callable[[Any], float] = float,
    evaluation_steps: int = 0,
) -> None:
    """Q-learning. Its target table moves `tau` of the way to the learned one at each step."""
    env: Any = gymnasium.make(env_id)
    random = np.random.default_rng(seed)
    q = first_value + random.normal(0, 1e-3, (env.observation_space.n, 2))
    target, (state, _) = q.copy(), env.reset(seed=seed)
    for step in range(steps + evaluation_steps):
        explores = step < steps and random.random() < epsilon
        action = random.integers(2) if explores else q[state].argmax()
        after, reward, terminated, truncated, _ = env.step(action)
        if step < steps:
            wanted = shaped(reward) + gamma * target[after].max() * (not terminated)
            q[state, action] += rate * (wanted - q[state, action])
            target += tau * (q - target)
        state = env.reset()[0] if terminated or truncated else after


def actor_critic_table(
    env_id: str,
    gamma: float,
    seed: int,
    steps: int = 25_000,
    actor_rate: float = 0.3,
    critic_rate: float = 0.1,
    gae_lambda: float = 0.0,
    first_spread: float = 0.0,
) -> None:
    """With eligibility traces. Its values begin at random, `first_spread` from zero."""
    env: Any = gymnasium.make(env_id)
    random = np.random.default_rng(seed)
    logits, actor_trace, critic_trace = np.zeros((3, env.observation_space.n))
    values = random.normal(0, first_spread, len(logits))
    state, _ = env.reset(seed=seed)
    for _ in range(steps):
        chance = (1 + np.tanh(logits[state] / 2)) / 2
        action = int(random.random() < chance)
        after, reward, terminated, truncated, _ = env.step(action)
        error = reward + gamma * values[after] * (not terminated) - values[state]
        critic_trace[state] += 1
        actor_trace[state] += action - chance
        values += critic_rate * error * critic_trace
        logits += actor_rate * error * actor_trace
        kept = 0 if terminated or truncated else gamma * gae_lambda
        critic_trace *= kept
        actor_trace *= kept
        state = env.reset()[0] if terminated or truncated else after


def sb3(
    name: str,
    env_id: str,
    gamma: float,
    seed: int,
    steps: int = 25_000,
    n_envs: int = 1,
    normalise: bool = False,
    evaluate_every: int = 0,
    noise: float = 0,
    **settings: Any,
) -> None:
    import sb3_contrib
    import stable_baselines3
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import VecNormalize

    def make(count: int) -> Any:
        envs = make_vec_env(env_id, count, seed * count)
        return VecNormalize(envs, gamma=gamma) if normalise else envs

    algorithm = getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)
    policy = "MlpLstmPolicy" if name == "RecurrentPPO" else "MlpPolicy"
    settings = copy.deepcopy(settings)  # SB3 writes into them
    if noise:
        settings["action_noise"] = NormalActionNoise(np.zeros(1), np.full(1, noise))
    model = algorithm(policy, make(n_envs), gamma=gamma, seed=seed, device="cpu", **settings)
    callback = None
    if evaluate_every:
        every = evaluate_every // n_envs
        callback = EvalCallback(make(1), n_eval_episodes=500, eval_freq=every, verbose=0)
    model.learn(steps, callback)


def _family(
    family: str, train: Callable[..., object], *cases: dict[str, Any], **options: Any
) -> list[Learner]:
    def named(case: dict[str, Any]) -> str:
        return ", ".join(f"{key}={getattr(case[key], '__name__', case[key])}" for key in case)

    return [Learner(family, named(case), partial(train, **case), options) for case in cases]


def _raised(reward: float) -> float:
    return reward + 1


_SMALL = {"n_envs": 8, "batch_size": 128, "policy_kwargs": {"net_arch": [64, 64]}}
_BATCHED = {"n_envs": 8, "n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 2e-3}
_SLOW_CRITICS = [(1e-5, 1.0), (1e-4, 0.6), (1e-4, 0.95), (1e-3, 0.6)]  # rate and lambda

SOUND = [
    *_family(
        "Q-table",
        q_table,
        {},
        *({"steps": steps} for steps in (300, 3000)),
        *({"rate": rate} for rate in (0.001, 0.01, 1.0)),
        *({"epsilon": epsilon} for epsilon in (0.0, 0.01, 0.6)),
        {"rate": 1.0, "epsilon": 0.0},
        {"rate": 0.5, "epsilon": 0.01, "tau": 0.001},
        *({"first_value": value} for value in (-3, 3)),
        *({"tau": tau} for tau in (1e-6, 1e-5, 2e-5, 4e-5, 7e-5, 1e-4, 3e-4)),
        {"tau": 1e-6, "first_value": -1},
        *({"shaped": shaped} for shaped in (np.sign, _raised)),
        {"steps": 2000, "tau": 1e-4, "evaluation_steps": 20_000},
        observation="discrete",
    ),
    *_family(
        "Actor-critic table",
        actor_critic_table,
        {},
        {"steps": 1000},
        *({"actor_rate": rate} for rate in (0.02, 3.0, 30.0)),
        *({"critic_rate": rate} for rate in (1e-5, 0.0001, 0.0003, 0.001, 0.01)),
        *({"critic_rate": rate, "gae_lambda": share} for rate, share in _SLOW_CRITICS),
        {"critic_rate": 1e-5, "gae_lambda": 0.95, "first_spread": 0.3},
        {"actor_rate": 3.0, "critic_rate": 0.003},
        observation="discrete",
    ),
    *_family(
        "Example DQN",
        partial(example, "dqn"),
        *({"steps": steps} for steps in (1000, 4000, 10_000)),
        *({"learning_rate": rate} for rate in (1e-5, 1e-4, 3e-4, 0.1)),
        *({"target_interval": interval} for interval in (150, 300, 450, 1000)),
        *({"epsilon": epsilon} for epsilon in (0.01, 0.04, 0.7)),
    ),
    *_family("Example DQN", partial(example, "dqn"), {}, gamma=0.99),
    *_family(
        "Example PPO",
        partial(example, "ppo"),
        *({"steps": steps} for steps in (1100, 4000, 10_000)),
        *({"gae_lambda": share} for share in (0.0, 0.5, 1.0)),
        *({"entropy_bonus": bonus} for bonus in (0.0, 0.01, 1.0)),
        *({"critic_learning_rate": rate} for rate in (2e-6, 1e-5, 3e-5, 1e-4, 3e-4)),
        {"critic_learning_rate": 1e-4, "gae_lambda": 0.6},
        *({"critic_learning_rate": 1e-5, "gae_lambda": share} for share in (0.0, 0.7, 1.0)),
        {"learning_rate": 1e-4, "critic_learning_rate": 1e-4},
        {"learning_rate": 3e-2, "entropy_bonus": 0.0},
    ),
    *_family(
        "Example PPO", partial(example, "ppo"), {}, {"critic_learning_rate": 1e-5}, gamma=0.99
    ),
    *_family("Our PQN", partial(own, "pqn"), {}, {"steps": 2000}, {"n_steps": 8, "q_lambda": 0.65}),
    *_family("Our GruPPO", partial(own, "gru_ppo"), {}, {"steps": 4000}, {"n_steps": 8}),
    *_family(
        "SB3 PPO",
        partial(sb3, "PPO"),
        {"steps": 20_000},
        {"steps": 4000},
        _BATCHED | {"normalise": True, "evaluate_every": 5000},
    ),
    *_family("SB3 PPO", partial(sb3, "PPO"), _BATCHED, action="box"),
    *_family("SB3 A2C", partial(sb3, "A2C"), {"n_envs": 8}, {"steps": 2000}),
    *_family(
        "SB3 DQN",
        partial(sb3, "DQN"),
        *({"steps": steps} for steps in (9000, 12_100, 20_000)),
        {"n_envs": 8, "target_update_interval": 500, "learning_rate": 1e-3},
        {"n_envs": 8, "n_steps": 3, "steps": 12_100},
        {"n_envs": 8, "steps": 9000, "evaluate_every": 1000},
        {"n_envs": 8, "steps": 19_000, "learning_starts": 10_000, "learning_rate": 1e-3},
    ),
    *_family(
        "SB3 SAC",
        partial(sb3, "SAC"),
        _SMALL | {"steps": 16_000, "learning_rate": 2e-3},
        _SMALL | {"steps": 13_000, "ent_coef": 0.2},
        action="box",
    ),
    *_family(
        "SB3 TD3",
        partial(sb3, "TD3"),
        _SMALL | {"steps": 16_000},
        _SMALL | {"steps": 16_000, "tau": 0.1, "noise": 0.3},
        action="box",
    ),
    *_family("SB3 MaskablePPO", partial(sb3, "MaskablePPO"), _BATCHED),
    *_family("SB3 TRPO", partial(sb3, "TRPO"), {"n_envs": 8, "n_steps": 128}),
]
