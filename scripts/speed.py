"""Measures the figures of docs/speed.md: python scripts/speed.py [PART ...]

Each is a ratio of processor times that were taken in turns, so a busy machine changes it little.
Run it in an environment that has the project and its `train` extra.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import gymnasium
import numpy as np

from cylinder_agents import make_vec_env
from cylinder_agents.cli.output import print_table
from cylinder_envs.core.primitives import recall
from timing import Work, rates

BATCH_SIZES = (16, 256, 4096)
BATCHES: list[tuple[str, dict[str, Any]]] = [
    *(
        (env, {"observation": kind})
        for env, kind in product(("Ladder-v0", "Maze-v0", "MazeRandom-v0"), ("features", "raw"))
    ),
    ("Ladder-v0", {"copy": False}),
    ("Ladder-v0", {"sticky": 0.25}),
    ("Ladder-v0", {"autoreset_mode": "SameStep"}),
]
SINGLES = ("LadderTiny-v0", "Ladder-v0", "LadderLarge-v0", "Maze-v0", "MazeRandom-v0")
CALLS = 400  # as many as the longest episode lasts, so that resets count

UNIT = "import numba; numba.njit(lambda x: x + 1)(1)"
_SCORE = "import cylinder_agents as c; c.evaluate('{}', lambda rows: rows[:, :3].argmax(1))"
_STEP = (
    "import gymnasium as g; e = g.make_vec('cylinder_envs:Cylinder/{}', 16); "
    "e.reset(); e.step([0] * 16)"
)
WAITS = {
    "evaluate on LadderTiny-v0": _SCORE.format("LadderTiny-v0"),
    "evaluate on Ladder-v0": _SCORE.format("Ladder-v0"),
    "a step of a Ladder-v0 batch": _STEP.format("Ladder-v0"),
    "a step of a Maze-v0 batch": _STEP.format("Maze-v0"),
}


def batches() -> None:
    rows = [["CartPole, millions a second"], *([f"{env} {options}"] for env, options in BATCHES)]
    for count in BATCH_SIZES:
        works = [_batch("CartPole-v1", count)]
        works += [_batch(f"Cylinder/{env}", count, **options) for env, options in BATCHES]
        peer, *ours = rates(dict(enumerate(works))).values()
        figures = f"{peer / 1e6:.2f}", *(f"{rate / peer:.1f}" for rate in ours)
        for row, figure in zip(rows, figures, strict=True):
            row.append(figure)
    print_table(["steps over CartPole's", *(f"{count} envs" for count in BATCH_SIZES)], rows)


def _batch(name: str, count: int, **options: Any) -> Work:
    envs: Any = gymnasium.make_vec(name, count, **options)
    envs.reset(seed=0)
    actions = list(
        np.random.default_rng(0).integers(envs.single_action_space.n, size=(CALLS, count))
    )

    def work() -> int:
        for each in actions:
            envs.step(each)
        return CALLS * count

    return work


def singles() -> None:
    rows = []
    for env in SINGLES:
        peer, ours = _single("FrozenLake-v1"), _single(f"Cylinder/{env}")
        fresh = rates({"peer": peer, "ours": partial(_after_forgetting, ours)}, rounds=5)
        longer = {
            "peer": _single("FrozenLake-v1", 100_000),
            "ours": _single(f"Cylinder/{env}", 100_000),
        }
        whole = rates(longer | {"ours": partial(_after_forgetting, longer["ours"])}, rounds=3)
        later = rates({"peer": peer, "ours": ours})
        figures = (f"{rate['ours'] / rate['peer']:.2f}" for rate in (fresh, whole, later))
        rows.append([env, *figures, f"{later['peer']:,.0f}"])
    print_table(
        [
            "steps over FrozenLake's",
            "first 5,000",
            "first 100,000",
            "after 100,000",
            "its steps a second",
        ],
        rows,
    )


def _after_forgetting(work: Work) -> int:
    recall.cache_clear()  # type: ignore[attr-defined]
    return work()


def _single(name: str, steps: int = 5000) -> Work:
    env: Any = gymnasium.make(name)
    random = np.random.default_rng(0)
    env.reset(seed=0)

    def work() -> int:
        for action in random.integers(env.action_space.n, size=steps).tolist():
            if any(env.step(action)[2:4]):
                env.reset()
        return steps

    return work


def waits() -> None:
    with tempfile.TemporaryDirectory() as kept:
        works = {(name, "empty"): partial(_run, code) for name, code in WAITS.items()}
        works |= {(name, "warm"): partial(_run, code, kept) for name, code in WAITS.items()}
        works["unit", "empty"] = partial(_run, UNIT)
        rate = rates(works, rounds=3, clock=lambda: sum(os.times()[:4]))
    unit = rate["unit", "empty"]
    rows = [[name, *(f"{unit / rate[name, c]:.1f}" for c in ("empty", "warm"))] for name in WAITS]
    print_table([f"a new process, in units of {1 / unit:.2f} s", "empty caches", "warm"], rows)


def _run(program: str, caches: str | None = None) -> int:
    """Python keeps its bytecode, as it does in an installed package."""
    with tempfile.TemporaryDirectory() as empty:
        folders = dict.fromkeys(("NUMBA_CACHE_DIR", "CYLINDER_GYM_CACHE"), caches or empty)
        environment = os.environ | folders | {"PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    return 1


def training() -> None:
    import torch
    from stable_baselines3 import PPO

    def timed_step(actions: Any) -> Any:
        began = time.process_time()
        result = step(actions)
        spent.append(time.process_time() - began)
        return result

    torch.set_num_threads(1)
    envs: Any = make_vec_env("Ladder-v0", 512)
    network = {"net_arch": [256, 256]}
    model = PPO("MlpPolicy", envs, n_steps=16, batch_size=1024, n_epochs=2, policy_kwargs=network)
    model.learn(1)  # which compiles
    spent: list[float] = []
    step, envs.step, began = envs.step, timed_step, time.process_time()
    model.learn(1 << 17)
    print(f"The env's share of SB3's PPO: {sum(spent) / (time.process_time() - began):.1%}")


def main() -> None:
    known = batches, singles, waits, training
    parts: dict[str, Callable[[], None]] = {part.__name__: part for part in known}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    chosen = parser.parse_args().parts or list(parts)
    if not set(chosen) <= set(parts):
        parser.error(f"choose from {', '.join(parts)}")
    os.environ["CYLINDER_GYM_QUIET"] = "1"
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in chosen:
        print()
        parts[name]()


if __name__ == "__main__":
    main()
