"""Measures speed against the peers: python scripts/speed.py [PART ...]

Rates swing between runs, so every figure is a ratio to a peer that is timed in turns with it in the
same run, on one thread. Run it on a quiet machine, in an environment that has the project.
"""

import argparse
import os
import platform
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np

import peers
from cylinder_agents.cli.output import print_table
from cylinder_agents.core.task import Task
from cylinder_envs.registry import env_specs

ROUNDS = 15
BATCH_SIZES = (16, 256, 4096)
BATCHED = ("Ladder-v0", "Maze-v0", "MazeTreasure-v0", "MazeRandom-v0")
PEER = "CartPoleVectorEnv"

Work = Callable[[], int]
"""Takes some steps, and says how many."""


def rates(contenders: Mapping[str, Work], rounds: int = ROUNDS) -> dict[str, float]:
    """Median steps a second, timed in turns after one round to warm up."""
    found: dict[str, list[float]] = {name: [] for name in contenders}
    turns, order = list(contenders.items()), random.Random(0)
    for _ in range(rounds + 1):
        order.shuffle(turns)  # or one would always pay for the threads that a peer leaves spinning
        for name, work in turns:
            began = time.perf_counter()
            steps = work()
            found[name].append(steps / (time.perf_counter() - began))
    return {name: statistics.median(values[1:]) for name, values in found.items()}


def stepping(step: Callable[[Any], Any], choices: int, count: int) -> Work:
    """Random actions, for as many calls as the longest episode lasts, so that resets count."""
    actions = list(
        np.random.default_rng(0).integers(choices, size=(min(400, 2**22 // count), count))
    )

    def work() -> int:
        for call in range(400):
            step(actions[call % len(actions)])
        return 400 * count

    return work


def vector(name: str, count: int, **options: Any) -> Work:
    envs: Any = gymnasium.make_vec(name, count, **options)
    envs.reset(seed=0)
    return stepping(envs.step, envs.single_action_space.n, count)


def ours(count: int, threads: int = 1) -> dict[str, Work]:
    return {
        f"{env} {kind}": vector(f"Cylinder/{env}", count, observation=kind, threads=threads)
        for env in BATCHED
        for kind in ("raw", "features")
    }


def batched() -> None:
    columns = []
    for count in BATCH_SIZES:
        others = {name: stepping(*peer, count) for name, peer in peers.batched(count).items()}
        columns.append(rates({PEER: vector("CartPole-v1", count)} | others | ours(count)))
    rows = [
        [name, *(f"{c[name] / c[PEER]:.2f}x ({c[name] / 1e6:.2f}M/s)" for c in columns)]
        for name in columns[0]
    ]
    print_table(["batched", *(f"{count} envs" for count in BATCH_SIZES)], rows)


def scaling() -> None:
    small, large, threaded = ours(4096), ours(65_536), ours(65_536, threads=2)
    rows = []
    for name in small:
        rate = rates({"small": small[name], "one": large[name], "two": threaded[name]}, rounds=3)
        rows.append([name, *(f"{rate['small'] / rate[each]:.2f}" for each in ("one", "two"))])
    print_table(["cost of a step at 65,536 envs over 4096", "one thread", "two threads"], rows)


def single() -> None:
    def playing(name: str) -> Work:
        env: Any = gymnasium.make(name)
        actions = np.random.default_rng(0).integers(env.action_space.n, size=5000).tolist()
        env.reset(seed=0)

        def work() -> int:
            for action in actions:
                if any(env.step(action)[2:4]):
                    env.reset()
            return len(actions)

        return work

    names = ["FrozenLake-v1", *peers.single(), *(f"Cylinder/{env}" for env in env_specs())]
    rate = rates({name: playing(name) for name in names})
    rows = [[n, f"{rate[n] / rate[names[0]]:.2f}x ({rate[n] / 1e3:.0f}k/s)"] for n in names]
    print_table(["single env", "rate"], rows)


def training() -> None:
    import torch
    from stable_baselines3.common.vec_env import DummyVecEnv

    from cylinder_agents.learning.config import Config
    from cylinder_agents.learning.sb3.learner import SB3Learner

    torch.set_num_threads(1)
    rows = []
    # Settings of its own, so that tuning a shipped config does not move these figures.
    for name, options, steps, epochs, width in (
        ("Ladder-v0", {"reward": "sparse", "any_tier": True}, 16, 2, 256),
        ("Maze-v0", {"reward": "shaped", "history": 7}, 32, 4, 64),
    ):
        network = {"net_arch": [width, width], "activation_fn": "ReLU"}
        ppo = {"n_steps": steps, "batch_size": 1024, "n_epochs": epochs, "policy_kwargs": network}
        config = Config(
            name=name, env=name, steps=1, n_envs=512, options=options, hyperparameters=ppo
        )
        task = config.training_task
        make = partial(gymnasium.make, f"Cylinder/{task.env}", **task.game.options)
        models = {key: SB3Learner(config, 0, None).model for key in ("ours", "dummy")}
        models["dummy"].set_env(DummyVecEnv([make] * config.n_envs))
        rate = rates({key: partial(_learn, model) for key, model in models.items()}, rounds=3)
        share = _share_in_env(models["ours"])
        rows.append([name, f"{share:.1%}", f"{rate['ours'] / rate['dummy']:.2f}"])
    print_table(["PPO, 512 envs", "time in env and adapter", "speed over DummyVecEnv"], rows)


def _learn(model: Any, steps: int = 65_536) -> int:
    model.learn(steps)
    return steps


def _share_in_env(model: Any) -> float:
    step, spent = model.env.step, []

    def timed_step(actions: Any) -> Any:
        began = time.perf_counter()
        result = step(actions)
        spent.append(time.perf_counter() - began)
        return result

    model.env.step = timed_step
    began = time.perf_counter()
    _learn(model, 131_072)
    return sum(spent) / (time.perf_counter() - began)


def waits() -> None:
    import torch
    from torch.nn import Linear, ReLU, Sequential

    from cylinder_agents import diagnose
    from cylinder_agents.solvers.numbered import NumberedSpace

    def program(*arguments: str) -> Callable[[], Any]:
        return partial(subprocess.check_output, [sys.executable, *arguments])

    command = partial(program, "-m", "cylinder_agents.cli")
    batch = "e = g.make_vec('cylinder_envs:Cylinder/Ladder-v0', 16); e.reset(); e.step([0] * 16)"
    torch.set_num_threads(1)
    torch.manual_seed(0)  # untrained, so its episodes last to the limit, which is the slowest case
    ladder = Task.of("Ladder-v0")
    inputs, actions = gymnasium.spaces.flatdim(ladder.observation.space), ladder.world.action_count
    q = Sequential(Linear(inputs, 256), ReLU(), Linear(256, 256), ReLU(), Linear(256, actions))
    jobs: dict[str, Callable[[], Any]] = {
        "importing Gymnasium": program("-c", "import gymnasium"),
        "--help": command("--help"),
        "list": command("list"),
        "a first batched step": program("-c", f"import gymnasium as g; {batch}"),
        "solve from 8.1625": command("solve", "Ladder-v0", "--start", "8.1625"),
        "solve from 9999.1111": command("solve", "Ladder-v0", "--start", "9999.1111"),
        "all 4.3M states, once compiled": NumberedSpace(ladder.world).solve,
        "a quick diagnosis of a 256 by 256 network": partial(
            diagnose, "Ladder-v0", q=q, gamma=0.99, reward="sparse", episodes=256
        ),
    }
    rate = rates({name: partial(_once, job) for name, job in jobs.items()}, rounds=5)
    first = rate["importing Gymnasium"]
    rows = [[name, f"{1 / rate[name]:.2f}", f"{first / rate[name]:.1f}"] for name in jobs]
    print_table(["wait", "seconds", "over importing Gymnasium"], rows)


def _once(job: Callable[[], Any]) -> int:
    job()
    return 1


def main(arguments: Sequence[str]) -> None:
    parts = {part.__name__: part for part in (batched, scaling, single, training, waits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    chosen = parser.parse_args(arguments).parts or list(parts)
    if not set(chosen) <= set(parts):
        parser.error(f"choose from {', '.join(parts)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in chosen:
        print()
        parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
