"""Trains or scores one job: `python -m cylinder_agents.benchmark.worker JOB OUT`."""

import gc
import json
import math
import os
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from cylinder_agents.benchmark.job import (
    FORMAT,
    IMPORTS,
    INPUTS,
    RESULT,
    RUN,
    SPEC,
    STATISTICS,
    Job,
    installed_code,
)
from cylinder_agents.benchmark.process import kill_children, kill_job
from cylinder_agents.benchmark.worst import LongestGames, worst_page
from cylinder_agents.core.policy import Agent
from cylinder_agents.evaluation.evaluate import can_sample, evaluation_of, score_agent
from cylinder_agents.evaluation.statistics import Interval, within
from cylinder_agents.evaluation.summary import Evaluation
from cylinder_agents.learning.algorithms import ALGORITHMS
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.learner import is_validated_exactly
from cylinder_agents.learning.run import Run
from cylinder_agents.players.builtin import BUILTINS
from cylinder_agents.players.loading import load_agent
from cylinder_agents.players.usercode import (
    fault,
    import_game,
    imported_digests,
    names_a_module,
)
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import write_text

_SEED = 0


def work(folder: Path, out: Path) -> None:
    job = Job(**json.loads((folder / SPEC).read_text("utf-8")))
    if (ours := installed_code()) != job.code:
        raise CylinderError(
            f"Its worker has another release of cylinder-gym: {ours}. The sweep began with "
            f"{job.code}. Install the same copy everywhere, and run the sweep again."
        )
    if job.game:
        import_game(job.game)
    theirs = [job.game, job.agent] if names_a_module(job.agent) else [job.game]
    before = imported_digests(*theirs)  # a file may be edited during a long training
    if job.config:
        from cylinder_agents.learning.training import train_run

        out = train_run(Config.read(job.config), out / RUN).folder
    else:
        _score(job, folder / INPUTS, out)
    if job.runs_users_code:
        imports = imported_digests(*theirs) | before
        write_text(out / IMPORTS, json.dumps(imports, indent=2))


def _score(job: Job, inputs: Path, out: Path) -> None:
    source = inputs / job.agent if job.files and not names_a_module(job.agent) else job.agent
    run = Run.open(inputs) if Run.is_at(inputs) else None
    options = dict(job.options)
    if STATISTICS in options:
        options[STATISTICS] = inputs / options[STATISTICS]
    agent = load_agent(job.env, source, trust=True, **options)  # the suite's reader has asked

    scores: list[dict[str, Any]] = []
    reviews = {}

    def add_score(player: Agent, deterministic: bool = True) -> None:
        scored = score_agent(player, deterministic, job.episodes, _SEED, games := LongestGames())
        score = evaluation_of(player, scored, _SEED)
        scores.append(asdict(score) | {"mean_moves_interval": _possible_moves(score)})
        if page := worst_page(job, player, deterministic, score, games):
            reviews[score.play] = f"worst-{score.play}.html"
            write_text(out / reviews[score.play], page)

    add_score(agent)
    if agent.search and not agent.searches:
        add_score(agent.searching())
    if scores[0]["play"] == "greedy" and source not in BUILTINS and _can_sample(agent, run, job):
        add_score(agent, deterministic=False)
    result = {
        "format": FORMAT,
        "evaluations": scores,
        "reviews": reviews,
        "curve": [asdict(row) for row in run.metrics()] if run else [],
        "curve_is_exact": run and is_validated_exactly(run.config.task),
    }
    write_text(out / RESULT, json.dumps(result, indent=2))


def _possible_moves(score: Evaluation) -> Interval | None:
    """A chart draws this interval beside perfect play, so it stops where the ratio's does."""
    assert score.optimal_moves  # a suite's envs are games, which have wins
    assert score.ratio_range
    least = min(score.optimal_moves_interval or [score.optimal_moves])
    return within(score.mean_moves_interval, (least * score.ratio_range[0], math.inf))


def _can_sample(agent: Agent, run: Run | None, job: Job) -> bool:
    """A run goes by its algorithm, so that all of a config's seeds get the same rows."""
    if run:
        return ALGORITHMS[run.config.algorithm].samples
    return can_sample(agent, job.episodes)


def _exit_with_parent(pipe: int) -> None:
    """The parent holds our input open, so its end means that nobody wants the result."""
    os.read(pipe, 1)
    kill_job(psutil.Process())


if __name__ == "__main__":
    gc.set_threshold(10_000)  # as in the command
    from_parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a policy that asks for input must not wait
    threading.Thread(target=_exit_with_parent, args=[from_parent], daemon=True).start()
    try:
        work(*map(Path, sys.argv[1:]))
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, CylinderError) else f"{fault(error)}."
        sys.exit(f"\n{cause}")  # the parent reads the last line
    finally:
        kill_children(psutil.Process())  # once we have gone, they cannot be traced to us
