"""Other libraries' environments for the speed benchmark, where they are installed."""

import os
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

Peer = tuple[Callable[[Any], Any], int]
"""A function that steps a batch, and the number of actions."""


def single() -> list[str]:
    return ["minigrid:MiniGrid-Empty-8x8-v0"] if find_spec("minigrid") else []


def batched(count: int) -> dict[str, Peer]:
    found = {}
    if find_spec("envpool"):
        found["EnvPool FrozenLake8x8"] = _envpool(count)
    if find_spec("gymnax"):
        found["gymnax FourRooms"] = _gymnax(count)
    return found


def _envpool(count: int) -> Peer:
    envs = import_module("envpool").make_gymnasium(
        "FrozenLake8x8-v1", num_envs=count, num_threads=1
    )
    envs.reset()
    return envs.step, envs.action_space.n


def _gymnax(count: int) -> Peer:
    """One jitted call a step, waited for, as a Python training loop would use it."""
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_multi_thread_eigen=false")
    jax = import_module("jax")
    env, settings = import_module("gymnax").make("FourRooms-misc")

    def advance(key: Any, state: Any, actions: Any) -> Any:
        keys = jax.random.split(key, count + 1)
        stepped = jax.vmap(env.step, in_axes=(0, 0, 0, None))(keys[1:], state, actions, settings)
        return keys[0], stepped

    key = jax.random.key(0)
    state = jax.vmap(env.reset, in_axes=(0, None))(jax.random.split(key, count), settings)[1]
    compiled = jax.jit(advance)

    def step(actions: Any) -> None:
        nonlocal key, state
        key, (observations, state, *_) = compiled(key, state, actions)
        observations.block_until_ready()

    return step, env.num_actions
