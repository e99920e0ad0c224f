"""Measures how often `check` names a planted fault, and how often it accuses a sound learner.

    python scripts/check_rates.py [--workers N]    # writes docs/results/check.jsonl

A planted fault *changes the learner's choices* if, in some probe, the share of sound choices is
more than a quarter away from that of the same learner and seed without it. The verdict has no part
in that.
"""

import argparse
import json
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch

from check_learners import SOUND, example
from cylinder_agents import check
from cylinder_agents.checking.result import CheckResult
from cylinder_agents.core.faults import FAULTS

RESULTS = Path(__file__).parents[1] / "docs" / "results" / "check.jsonl"
PLANTED_SEEDS, SOUND_SEEDS = range(21, 26), (21, 22)

Row = dict[str, Any]


def outcome(result: CheckResult) -> Row:
    return {name: getattr(result, name) for name in ("steps", "verdict", "faults", "resembles")}


def planted(name: str, seed: int) -> list[Row]:
    """Each fault in one of the example learners, which has a memory only where the fault needs."""

    def run(faults: list[str], memory: bool) -> CheckResult:
        return check(partial(example, name, faults=faults, seed=seed, memory=memory))

    rows, without = [], {memory: run([], memory) for memory in (False, True)}
    for fault in FAULTS:
        memory = fault == "memory-crosses-episodes"
        result = run([fault], memory)
        before = {choice.probe: choice.share for choice in without[memory].choices}
        change = max(abs(c.share - before[c.probe]) for c in result.choices if c.probe in before)
        about = {"learner": name.upper(), "planted": fault, "seed": seed}
        rows.append(about | {"change": round(change, 3)} | outcome(result))
    about = {"learner": f"Example {name.upper()}", "seed": seed}
    return rows + [
        about | {"settings": f"memory={memory}"} | outcome(result)
        for memory, result in without.items()
    ]


def sound(number: int, seed: int) -> list[Row]:
    learner = SOUND[number]
    result = check(partial(learner.train, seed=seed), **learner.options)
    options = [f"{name}={value}" for name, value in learner.options.items()]
    settings = ", ".join(filter(None, [learner.name, *options]))
    return [{"learner": learner.family, "seed": seed, "settings": settings} | outcome(result)]


def tables(rows: list[Row]) -> str:
    """In Markdown, as docs/check.md shows them."""

    def table(headings: str, counts: dict[str, Counter[str]]) -> str:
        first, *columns = headings.split(", ")
        counts["All"] = sum(counts.values(), Counter[str]())
        lines: list[list[object]] = [[first, "Runs", *columns], ["---"] * (len(columns) + 2)]
        lines += [[name, n.total(), *(n[each] for each in columns)] for name, n in counts.items()]
        return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)

    faulty, sound = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
    for row in rows:
        column = {"pass": "Passed", "inconclusive": "Inconclusive"}.get(row["verdict"])
        if "planted" not in row:
            group = "Stable-Baselines3" if row["learner"].startswith("SB3") else row["learner"]
            sound[group]["Resembled" if row["resembles"] else column or "Accused"] += 1
        elif row["change"] > 0.25:
            if [row["planted"]] in (row["faults"], row["resembles"]):
                column = "Named" if row["faults"] else "Resembled"
            faulty[row["learner"]][column or "Misnamed"] += 1
    return "\n\n".join(
        [
            table("Planted in, Named, Resembled, Inconclusive, Misnamed, Passed", faulty),
            table("Sound learner, Passed, Resembled, Inconclusive, Accused", sound),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    workers = parser.parse_args().workers
    with ProcessPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        jobs = [pool.submit(planted, name, n) for name in ("dqn", "ppo") for n in PLANTED_SEEDS]
        for number, learner in enumerate(SOUND):
            is_doubled = "table" in learner.family or "critic_learning_rate" in learner.name
            seeds = SOUND_SEEDS if is_doubled else SOUND_SEEDS[:1]
            jobs += [pool.submit(sound, number, seed) for seed in seeds]
        found = []
        for job in jobs:
            for row in job.result():
                print(json.dumps(row), flush=True)
                found.append(row)
    RESULTS.write_text("".join(json.dumps(row) + "\n" for row in found), encoding="utf-8")
    print(tables(found))
