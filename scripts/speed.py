"""Measures speed against the peers: python scripts/speed.py [PART ...]

Rates swing between runs, so every figure is a ratio to a peer that is timed in turns with it in the
same run, on one thread. Run it on a quiet machine, in an environment that has the project.
"""

import argparse
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

import peers
from cylinder_agents import GroundTruth, diagnose, evaluate
from cylinder_agents.cli.output import print_table
from cylinder_agents.core.task import Task
from cylinder_agents.learning.config import Config, load_config
from cylinder_envs.compiled.outputs import in_objects
from cylinder_envs.registry import env_specs
from timing import CALLS, PEER, Work, ours, peer, rates, stepping

BATCH_SIZES = (16, 256, 4096)
BATCHED = ("Ladder-v0", "Maze-v0", "MazeTreasure-v0", "MazeRandom-v0")
KINDS = ("raw", "features")
DIALS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("Ladder-v0", {"tiers": 2, "ring": 5}),
    ("Ladder-v0", {"tiers": 5, "ring": 7}),
    ("Ladder-v0", {"tiers": 6, "ring": 12}),
    ("Ladder-v0", {"sticky": 0.25}),
    ("Maze-v0", {"level": 0, "size": 5}),
    ("Maze-v0", {"level": 0, "size": 15}),
    ("Maze-v0", {"sticky": 0.25}),
    ("MazeRandom-v0", {"size": 15}),
)


def batched() -> None:
    columns = []
    for count in BATCH_SIZES:
        works = {PEER: peer(count)}
        for env, kind in product(BATCHED, KINDS):
            works[f"{env} {kind}"] = ours(env, count, observation=kind)
            if env in BATCHED[:2]:
                works[f"{env} {kind}, copy=False"] = ours(env, count, observation=kind, copy=False)
                works[f"{env} {kind}, only filling"] = _filling(env, count, kind)
        works |= {name: stepping(*each, count) for name, each in peers.batched(count).items()}
        columns.append(rates(works, clock=time.process_time))
    rows = [
        [name, *(f"{c[name] / c[PEER]:.2f}x ({c[name] / 1e6:.2f}M/s)" for c in columns)]
        for name in columns[0]
    ]
    print_table(["batched", *(f"{count} envs" for count in BATCH_SIZES)], rows)


def _filling(env: str, count: int, kind: str) -> Work:
    """No game at all: the bytes of a step's arrays, set in one piece of memory that is reused."""
    envs = Task.of(env, {"observation": kind}).vector_env(count)
    envs.reset()
    *arrays, info = envs.step(envs.action_space.sample())
    memory = np.empty(sum(array.nbytes for array in (*arrays, *info.values())), np.uint8)
    return stepping(lambda _actions: memory.fill(0), 1, count)


def scaling() -> None:
    rows = []
    for env, kind in product(BATCHED[:2], KINDS):
        works = {}
        for count in (4096, 65_536):
            sized = partial(ours, env, count, observation=kind)
            works[count, "new arrays"], works[count, "copy=False"] = sized(), sized(copy=False)
            works[count, "only filling"] = _filling(env, count, kind)
        rate, ways = rates(works, rounds=5), list(dict.fromkeys(way for _, way in works))
        rows.append([f"{env} {kind}", *(f"{rate[4096, w] / rate[65_536, w]:.2f}" for w in ways)])
    print_table(["cost of a step at 65,536 envs over 4096", *ways], rows)


def dials(count: int = 4096) -> None:
    rows = []
    for (env, options), kind in product(DIALS, KINDS):
        given = {"default": {"observation": kind}, "turned": {"observation": kind, **options}}
        rate = rates({name: ours(env, count, **each) for name, each in given.items()}, rounds=7)
        widths = [_row_bytes(env, each) for each in given.values()]
        figures = rate["turned"] / rate["default"], widths[1] / widths[0]
        rows.append([f"{env} {kind} {options}", *(f"{figure:.2f}" for figure in figures)])
    print_table([f"{count} envs", "rate over the default's", "observation's size over its"], rows)

    pixels = {"observation": "pixels"}
    rate = rates({PEER: peer(256)} | {env: ours(env, 256, **pixels) for env in BATCHED[:2]})
    rows = [
        [env, f"{rate[env] / rate[PEER]:.2f}x", f"{rate[env] * _row_bytes(env, pixels) / 1e9:.1f}"]
        for env in BATCHED[:2]
    ]
    print_table(["pixels, 256 envs", "rate", "GB a second"], rows)


def _row_bytes(env: str, options: dict[str, Any]) -> int:
    return int(Task.of(env, options).observation.space.sample().nbytes)


def autoreset() -> None:
    rows = []
    for env, kind in product(BATCHED[:2], KINDS):
        rows.append([f"{env} {kind}"])
        for count in BATCH_SIZES:
            works = {
                mode: ours(env, count, observation=kind, autoreset_mode=mode)
                for mode in ("NextStep", "SameStep")
            }
            rate = rates(works | {"objects": _making_objects(env, count, kind)})
            whole, objects = (rate["NextStep"] / rate[name] for name in ("SameStep", "objects"))
            rows[-1].append(f"{whole:.2f} ({whole - objects:.2f})")
    title = "SameStep's cost over NextStep's (less final_obs)"
    print_table([title, *(f"{count} envs" for count in BATCH_SIZES)], rows)


def _making_objects(env: str, count: int, kind: str) -> Work:
    """Only the `final_obs` arrays of as many steps."""
    envs, endings = Task.of(env, {"observation": kind}).vector_env(count), []
    observations, _ = envs.reset(seed=0)
    for _ in range(2 * CALLS):
        _, _, won, timed_out, _ = envs.step(envs.action_space.sample())
        endings.append(np.flatnonzero(won | timed_out))

    def work() -> int:
        for ended in endings:
            if len(ended):
                in_objects(observations.take(ended, 0), ended, count)
        return len(endings) * count

    return work


def scoring() -> None:
    def key_zero(observation: Any, **_: Any) -> Any:
        return np.zeros(len(observation), np.int64), None

    def exact() -> int:
        evaluate("Ladder-v0", SimpleNamespace(predict=key_zero))
        return states

    def sampled() -> int:
        found = evaluate("Ladder-v0", SimpleNamespace(predict=key_zero), episodes=20_000)
        return round(found.episodes * found.mean_moves)

    states = len(GroundTruth("Ladder-v0"))
    works = {"exact, for each state": exact, "sampled, for each move": sampled}
    rate = rates({PEER: peer(4096)} | works, rounds=5, clock=time.process_time)
    rows = [[name, f"{rate[PEER] / rate[name]:.1f}"] for name in works]
    print_table(["a score on Ladder-v0, all threads' time", "CartPole steps at 4096 envs"], rows)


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
    rate = rates({name: playing(name) for name in names}, clock=time.process_time)
    rows = [[n, f"{rate[n] / rate[names[0]]:.2f}x ({rate[n] / 1e3:.0f}k/s)"] for n in names]
    print_table(["single env", "rate"], rows)


def training() -> None:
    import torch
    from stable_baselines3.common.vec_env import DummyVecEnv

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


def learners(goal: float = 26.4, seeds: int = 5) -> None:
    from racing import seconds_to_reach

    configs = [load_config(name) for name in ("maze-lstm", "maze-gru")]
    times = np.array(
        [[seconds_to_reach(goal, c.changed(seed=seed)) for c in configs] for seed in range(seeds)]
    )
    medians = np.median(times, axis=0)
    rows = [
        [config.name, " ".join(f"{t:.1f}" for t in each), f"{medians[0] / median:.1f}"]
        for config, each, median in zip(configs, times.T, medians, strict=True)
    ]
    print_table([f"to {goal} moves on Maze-v0", "seconds by seed", "times as soon"], rows)


def waits() -> None:
    import torch
    from torch.nn import Linear, ReLU, Sequential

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
    known = batched, scaling, dials, autoreset, scoring, single, training, learners, waits
    parts: dict[str, Callable[[], None]] = {part.__name__: part for part in known}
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
