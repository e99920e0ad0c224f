"""Trains or scores one job: `python -m cylinder_agents.benchmark.worker JOB OUT`."""

import json
import os
import sys
import threading
from dataclasses import asdict
from pathlib import Path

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
from cylinder_agents.core.policy import SEARCH, Agent
from cylinder_agents.core.rollout import Rollout
from cylinder_agents.episodes.review import review_page
from cylinder_agents.evaluation.evaluate import evaluate_agent, heeds_deterministic
from cylinder_agents.evaluation.summary import Evaluation
from cylinder_agents.learning.algorithms import ALGORITHMS
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.run import Run
from cylinder_agents.players.builtin import BUILTINS
from cylinder_agents.players.loading import load_agent
from cylinder_agents.players.usercode import (
    fault,
    import_game,
    imported_digests,
    names_a_module,
)
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import write_text

_REVIEWED_STARTS, _REVIEWED_MOVES = 3, 100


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

    scores = [evaluate_agent(agent, episodes=job.episodes)]
    if agent.search and not agent.searches:
        scores.append(evaluate_agent(agent.searching(), episodes=job.episodes))
    if scores[0].play == "greedy" and source not in BUILTINS and _can_sample(agent, run, job):
        scores.append(evaluate_agent(agent, deterministic=False, episodes=job.episodes))
    result = {
        "format": FORMAT,
        "evaluations": [asdict(score) for score in scores],
        "reviews": {s.play: page for s in scores if (page := _review_worst(agent, s, out))},
        "curve": [asdict(row) for row in run.metrics()] if run else [],
    }
    write_text(out / RESULT, json.dumps(result, indent=2))


def _review_worst(agent: Agent, score: Evaluation, out: Path) -> str | None:
    """Plays its worst starts once more, and gives the name of the page that reviews them."""
    if not score.worst_starts or score.optimal_move_share is None:
        return None
    player = agent.searching() if score.play == SEARCH and not agent.searches else agent
    rollout, game = Rollout(player, score.play != "sampled"), agent.asked_task.game
    episodes = []
    for bad in score.worst_starts[:_REVIEWED_STARTS]:
        played = rollout.play([start := game.read_start(bad.start)])
        keys = (each[0, :_REVIEWED_MOVES].tolist() for each in (played.actions, played.outcomes))
        episodes.append(Episode(score.env, score.agent, Trail(game, start, *keys)))
    write_text(out / (name := f"worst-{score.play}.html"), review_page("Worst starts", episodes))
    return name


def _can_sample(agent: Agent, run: Run | None, job: Job) -> bool:
    """A run goes by its algorithm, so that all of a config's seeds get the same rows."""
    if run:
        return ALGORITHMS[run.config.algorithm].samples
    return hasattr(agent.policy, "action_probabilities") or heeds_deterministic(agent, job.episodes)


def _exit_with_parent(pipe: int) -> None:
    """The parent holds our input open, so its end means that nobody wants the result."""
    os.read(pipe, 1)
    kill_job(psutil.Process())


if __name__ == "__main__":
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
