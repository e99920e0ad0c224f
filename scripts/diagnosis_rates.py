"""Measures how often a diagnosis suspects a planted fault, and whether it ever suspects sound code.

    python scripts/diagnosis_rates.py [--workers N]    # writes docs/results/diagnosis.jsonl

The example DQN and PPO learn a ladder, a maze and FrozenLake. A run with a fault is diagnosed at
its end. A sound run is also diagnosed all along its training.
"""

import argparse
import json
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.wrappers import FlattenObservation

from cylinder_agents import diagnose
from cylinder_agents.core.faults import FAULTS

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "docs" / "examples"))

RESULTS = ROOT / "docs" / "results" / "diagnosis.jsonl"
SEEDS, STEPS, LEARNERS = range(1, 6), 60_000, ("dqn", "ppo")
STEPS_AN_UPDATE = {"dqn": 32, "ppo": 512}
LOOKS = np.geomspace(100, STEPS, 30)
PLANTED = [name for name in FAULTS if name not in ("mask-ignored", "memory-crosses-episodes")]
"""The learners use neither masks nor memory here."""

Row = dict[str, Any]


class Game(NamedTuple):
    env: str
    gamma: float
    options: dict[str, Any]
    """The move limits are short, so that episodes time out."""


GAMES = {
    "ladder": Game("LadderTiny-v0", 0.9, {"max_episode_steps": 5}),
    "maze": Game(
        "Maze-v0", 0.9, {"max_episode_steps": 10, "reveal": True, "start_cells": list(range(81))}
    ),
    "FrozenLake": Game("FrozenLake-v1", 0.9, {"max_episode_steps": 20}),
}


def train(learner: str, game: Game, faults: list[str], **settings: Any) -> tuple[Any, ...]:
    env_id, options = f"cylinder_envs:Cylinder/{game.env}", game.options
    if game.env == "FrozenLake-v1":
        env_id, options = game.env, options | {"wrappers": [FlattenObservation]}
    settings = {"steps": STEPS, "masks": False} | settings | options
    networks = import_module(learner).train(env_id, game.gamma, faults, **settings)
    return networks if isinstance(networks, tuple) else (networks,)


def diagnosed(game: Game, *networks: Any) -> Any:
    functions = [_as_table(each) if game.env == "FrozenLake-v1" else each for each in networks]
    given = dict(zip(["q"] if len(networks) == 1 else ["logits", "v"], functions, strict=True))
    return diagnose(game.env, gamma=game.gamma, **given, **game.options)


def _as_table(network: Any) -> Any:
    return network(torch.eye(network[0].in_features)).detach().numpy()


def along_the_way(learner: str, look: Callable[..., None]) -> Callable[..., None]:
    updates = set(np.ceil(LOOKS / STEPS_AN_UPDATE[learner]).astype(int).tolist())

    def watch(update: int, *networks: Any) -> None:
        if update in updates:
            look(update * STEPS_AN_UPDATE[learner], *networks)

    return watch


def run(learner: str, game: str, planted: str | None, seed: int) -> Row:
    looks: dict[int, Any] = {}

    def look(steps: int, *networks: Any) -> None:
        looks[steps] = diagnosed(GAMES[game], *networks)

    trained = partial(train, learner, GAMES[game], seed=seed)
    look(STEPS, *trained([planted]) if planted else trained([], watch=along_the_way(learner, look)))
    row: Row = {"learner": learner.upper(), "game": game, "planted": planted, "seed": seed}
    row |= {name: getattr(looks[STEPS], name) for name in ("verdict", "suspects", "resembles")}
    if not planted:
        row["looks"], row["resembling"] = len(looks), sum(bool(f.resembles) for f in looks.values())
        row["accused"] = {steps: found.suspects for steps, found in looks.items() if found.suspects}
    return row


def tables(rows: list[Row]) -> str:
    """In Markdown, as docs/diagnosis.md shows them."""
    learners = [name.upper() for name in LEARNERS]
    heads = [f"{name}: {how}" for name in learners for how in ("suspected", "resembled")]
    lines = [f"| Planted fault | {' | '.join(heads)} |", "|---" * 5 + "|"]
    for fault in PLANTED:
        counts = [
            sum(
                fault in row[how]
                for row in rows
                if (row["learner"], row["planted"]) == (name, fault)
            )
            for name in learners
            for how in ("suspects", "resembles")
        ]
        lines.append(f"| `{fault}` | {' | '.join(map(str, counts))} |")
    planted = [row for row in rows if row["planted"]]
    sound = [row for row in rows if not row["planted"]]
    totals = {
        "Runs with a fault": len(planted),
        "with it among the suspects": sum(row["planted"] in row["suspects"] for row in planted),
        "resembling it": sum(row["planted"] in row["resembles"] for row in planted),
        "with only other suspects": sum(
            bool(row["suspects"]) and row["planted"] not in row["suspects"] for row in planted
        ),
        "called sound": sum(row["verdict"] == "sound" for row in planted),
        "Diagnoses of sound runs": sum(row["looks"] for row in sound),
        "with suspects": sum(len(row["accused"]) for row in sound),
        "resembling a fault": sum(row["resembling"] for row in sound),
    }
    return "\n".join([*lines, "", *(f"{name}: {count}" for name, count in totals.items())])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    workers = parser.parse_args().workers
    with ProcessPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        runs = product(LEARNERS, GAMES, [None, *PLANTED], SEEDS)
        found = []
        for job in [pool.submit(run, *each) for each in runs]:
            print(json.dumps(job.result()), flush=True)
            found.append(job.result())
    RESULTS.write_text("".join(json.dumps(row) + "\n" for row in found), encoding="utf-8")
    print(tables(found))
