"""Times `make_gymnax` beside gymnax's own FourRooms, and sizes it: python scripts/jax_speed.py

It needs the `jax` extra. Each env takes random actions in one `scan`, which builds every
observation. The time is the processor's, so this measures a CPU and says nothing of a GPU.
"""

import resource
import sys
import time
from typing import Any

import gymnax
import jax

from cylinder_agents import make_gymnax
from timing import Work, rates

ENVS, STEPS = 4096, 100
PEER = "FourRooms-misc"
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "Ladder-v0": ("Ladder-v0", {}),
    "Ladder-v0, sticky": ("Ladder-v0", {"sticky": 0.25}),
    "Ladder-v0, raw": ("Ladder-v0", {"observation": "raw"}),
    "Maze-v0": ("Maze-v0", {}),
    "FrozenLake-v1": ("FrozenLake-v1", {}),
}


def scanning(env: Any, params: Any) -> Work:
    def play(key: Any, actions: Any, params: Any) -> Any:
        def move(carried: Any, given: Any) -> Any:
            keys, actions = jax.random.split(given[0], ENVS), given[1]
            step = jax.vmap(env.step, (0, 0, 0, None))
            observation, state, reward, *ends, _ = step(keys, carried[1], actions, params)
            return (observation, state), (reward, ends)

        first = jax.vmap(env.reset, (0, None))(jax.random.split(key, ENVS), params)
        return jax.lax.scan(move, first, (jax.random.split(key, STEPS), actions))

    compiled, key = jax.jit(play), jax.random.key(0)
    actions = jax.random.randint(key, (STEPS, ENVS), 0, env.num_actions)

    def work() -> int:
        jax.block_until_ready(compiled(key, actions, params))
        return ENVS * STEPS

    return work


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


if __name__ == "__main__":
    peer = gymnax.make(PEER)
    before = peak_megabytes()
    made, sizes = {}, {}
    for name, (env_id, options) in CASES.items():
        made[name] = make_gymnax(env_id, **options)
        tables = jax.block_until_ready(jax.tree.leaves(made[name][1].tables))
        sizes[name] = sum(table.nbytes for table in tables) / 1e6
        if len(made) == 1:
            print(f"{name} raised the peak memory from {before:.0f} to {peak_megabytes():.0f} MB.")
    contenders = {name: scanning(*env) for name, env in {PEER: peer, **made}.items()}
    found = rates(contenders, rounds=7, clock=time.process_time)
    print(f"{PEER}: {found[PEER] / 1e6:.1f} million steps a second")
    for name, size in sizes.items():
        print(f"{name}: {found[name] / found[PEER]:.1f} times as fast, {size:.1f} MB of tables")
