"""Commands that score: `evaluate` and `benchmark`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from cylinder_agents.cli.arguments import (
    AgentName,
    AnyEnv,
    AsJson,
    FrameStack,
    MoveLimit,
    Sampled,
    Seed,
    Sets,
    Statistics,
    Trust,
    env_options,
)
from cylinder_agents.cli.games import start_text
from cylinder_agents.cli.output import (
    complain,
    print_json,
    print_table,
    remark,
    running_a_policy,
    say,
)

if TYPE_CHECKING:
    from cylinder_agents.evaluation.summary import Evaluation

_PICKED = "These are the episodes that went worst, so bad luck may be all that put a start here."


def evaluate(
    env: AnyEnv,
    agent: AgentName,
    sampled: Sampled = False,
    episodes: Annotated[int | None, Option(help="Play about this many episodes.")] = None,
    seed: Seed = 0,
    max_episode_steps: MoveLimit = None,
    trust: Trust = False,
    vec_normalize: Statistics = None,
    frame_stack: FrameStack = None,
    settings: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Score an agent against perfect play, exactly where that is possible."""
    from cylinder_agents import api

    options = env_options(
        env,
        settings,
        max_episode_steps=max_episode_steps,
        vec_normalize=vec_normalize,
        frame_stack=frame_stack,
    )
    with running_a_policy(agent):
        score = api.evaluate(
            env,
            agent,
            deterministic=not sampled,
            episodes=episodes,
            seed=seed,
            trust=trust,
            **options,
        )
    print_score(score, as_json)


def print_score(score: "Evaluation", as_json: bool) -> None:
    if as_json:
        print_json(score)
        return
    say(*_headline(score))
    if score.by_distance:
        say("")
        print_table(["start's distance", "episodes", "wins", "mean moves"], _bands(score))
    if score.worst_starts:
        say("")
        print_table(*_worst_starts(score))
        if not score.exact:
            say(_PICKED)


def benchmark(
    out: Annotated[Path, Option(help="The folder for results and the report.")],
    config: Annotated[
        str, Argument(metavar="[CONFIG]", help="A suite's file or name.")
    ] = "default",
    jobs: Annotated[int | None, Option(help="Processes at once [default: one a core].")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    wait_for_workers: Annotated[
        int, Option(min=0, metavar="SECONDS", help="How long the scheduler may have no worker.")
    ] = 60,
    time_limit: Annotated[
        int | None,
        Option(metavar="SECONDS", help="Fail any training or scoring that takes longer."),
    ] = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Run a suite of envs, agents and seeds, and write a report. Finished jobs are skipped."""
    from cylinder_agents.benchmark.cluster import Cluster
    from cylinder_agents.benchmark.job import PAGE
    from cylinder_agents.benchmark.plan import load_suite
    from cylinder_agents.benchmark.report import write_report
    from cylinder_agents.benchmark.summary import HEADINGS, cells, summarise
    from cylinder_agents.benchmark.sweep import run_sweep
    from cylinder_envs.support.locks import exclusive

    plan = load_suite(config, trust)
    for agent, reason in plan.left_out.items():
        remark(f"Leaving out {agent}. {reason}")
    cluster = Cluster(scheduler, wait_for_workers, remark) if scheduler else None
    with exclusive(out):
        sweep = run_sweep(plan.jobs, out, jobs, cluster, time_limit, remark)
        results = write_report(plan.title, sweep, out)
    if as_json:
        print_json(results)
    else:
        print_table(HEADINGS, [cells(row) for row in summarise(sweep)])
        say(
            "", f"{len(sweep.results)} jobs done, {sweep.skipped} of them earlier. See {out / PAGE}"
        )
    for job, error in sweep.failures:
        complain(f"{job.label} failed: {error}")
    if sweep.failures:
        raise Exit(1)


def _headline(score: "Evaluation") -> list[str]:
    figures = (f"  {name:<14}{value}" for name, value in score.headline().items())
    return [score.title, *figures, *filter(None, [score.note])]


def _worst_starts(score: "Evaluation") -> tuple[list[str], list[list[str]]]:
    if score.win_rate is None:
        headings = ["worst starts", "return", score.reference]
        rows = [
            [f"{bad.start}", f"{bad.mean_return:z.4f}", f"{bad.optimal_return:z.4f}"]
            for bad in score.worst_starts
        ]
    else:
        headings = ["worst starts, for `record`", "moves", score.reference]
        rows = [
            [
                f"--start {shlex.quote(start_text(bad.start))}",
                f"{bad.moves:.1f}",
                f"{bad.optimal_moves:g}",
            ]
            for bad in score.worst_starts
        ]
    if score.exact:
        return headings, rows
    counted = [
        [*row, f"{bad.episodes:,}"] for row, bad in zip(rows, score.worst_starts, strict=True)
    ]
    return [*headings, "episodes"], counted


def _bands(score: "Evaluation") -> list[list[str]]:
    from cylinder_agents.evaluation.summary import with_error

    return [
        [
            " to ".join(map(str, sorted({band.distance, band.furthest}))),
            f"{band.episodes:,}",
            with_error(band.win_rate, band.win_rate_interval, ".2%", ".1%"),
            with_error(band.mean_moves, band.mean_moves_interval, ".2f", ".1f"),
        ]
        for band in score.distance_bands
    ]
