"""Trains Rejax's PPO in one compiled program, then scores and diagnoses it: python rejax_ppo.py

It needs the `jax` extra, and `pip install rejax`.
"""

from typing import Any

import jax
from gymnax.wrappers import LegacyStepAPIWrapper
from rejax import PPO

from cylinder_agents import diagnose, evaluate, make_gymnax

ENV, GAMMA = "LadderTiny-v0", 0.95


class WithOneDone(LegacyStepAPIWrapper):
    """Rejax wants one `done` in place of two flags."""

    def __deepcopy__(self, memo: Any) -> Any:
        return self  # Rejax copies its env, which gymnax's wrappers do not survive


env, params = make_gymnax(ENV)
ppo = PPO.create(
    env=WithOneDone(env),
    env_params=params,
    gamma=GAMMA,
    learning_rate=3e-3,
    num_epochs=4,
    total_timesteps=131_072,
).replace(eval_callback=lambda *_: None)  # its own would compile the tables in
trained, _ = jax.jit(PPO.train)(ppo, jax.random.key(0))


@jax.jit
def logits(observations: Any) -> Any:
    return ppo.actor.apply(trained.actor_ts.params, observations, method="_action_dist").logits


@jax.jit
def value(observations: Any) -> Any:
    return ppo.critic.apply(trained.critic_ts.params, observations)


score = evaluate(ENV, lambda observations: logits(observations).argmax(axis=1))
found = diagnose(ENV, logits=logits, v=value, gamma=GAMMA, deterministic=False)
print(f"Greedy play takes {score.ratio:.3f} times the moves of perfect play.")
print(f"The critic expects {found.estimate:.2f}. Sampled play is worth {found.policy_value:.2f}.")
