"""Commands that train: `demo`, `train` and `tune`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cylinder_agents.cli.arguments import AsJson, ConfigName, Steps
from cylinder_agents.cli.output import print_json, print_table, say


def demo(
    out: Annotated[Path, Option(help="The folder for the runs and pictures.")] = Path("runs/demo"),
    steps: Steps = None,
    as_json: AsJson = False,
) -> None:
    """Train an agent on each game, score it against the solver, and film it."""
    from cylinder_agents.support.extras import require_extra

    require_extra("train", "The demo")
    from cylinder_envs.support import progress

    with progress.bar("Loading torch"):
        from cylinder_agents.cli.demo import run_demo

    if not as_json:
        say("Training on the ladder and then on the maze. This takes about a minute.")
    outcomes = run_demo(out, steps)
    if as_json:
        print_json({outcome.scores[0].env: outcome for outcome in outcomes})
        return
    for outcome in outcomes:
        rows = [
            [
                score.agent,
                score.stated("win_rate", ".2%"),
                score.stated("mean_moves", ".2f"),
                score.stated("ratio", ".2f"),
                f"all {score.starts:,} starts" if score.exact else f"{score.episodes:,} episodes",
            ]
            for score in outcome.scores
        ]
        say("")
        print_table([outcome.scores[0].env, "wins", "mean moves", "ratio to optimal", "over"], rows)
    say("", "Written:", *(f"  {path}" for outcome in outcomes for path in outcome.files))


def train(
    config: ConfigName,
    out: Annotated[Path, Option(help="A new folder for the run.")],
    seed: Annotated[int | None, Option(help="Use this seed instead.")] = None,
    steps: Steps = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in that folder.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train an agent from a config into a run folder."""
    from cylinder_agents import api
    from cylinder_agents.learning.run import BEST, Run

    try:
        run = Run.open(api.train(config, out, seed=seed, steps=steps, resume=resume))
    except KeyboardInterrupt:
        say("Stopped. The same command with --resume goes on from the last checkpoint.")
        raise
    last, best = run.metrics()[-1], run.score(BEST)
    if as_json:
        print_json({"run": run.folder, "latest": last, "best": best})
        return
    if resume:
        say("A resumed run keeps the seed and the budget that it began with.")
    say(
        f"Trained {run.config.name} for {last.steps:,} steps in {last.seconds:.0f} s, into {out}.",
        f"Its best weights, from step {best.steps:,}, won {best.win_rate:.1%} of the validation "
        f"episodes in {best.mean_moves:.2f} moves on average (perfect: {best.optimal_moves:.2f}).",
    )
    if best.win_rate_low is not None:
        say(
            f"Those are a sample: at 95%, {best.win_rate_low:.1%} to {best.win_rate_high:.1%} in "
            f"{best.mean_moves_low:.2f} to {best.mean_moves_high:.2f} moves."
        )


def tune(
    config: ConfigName,
    out: Annotated[
        Path | None, Option(help="The search's folder [default: runs/tune-NAME].")
    ] = None,
    trials: Annotated[int, Option(help="How many trials the folder should hold in all.")] = 20,
    steps: Steps = None,
    as_json: AsJson = False,
) -> None:
    """Search a config's declared ranges with Optuna. Run it again to go on."""
    from cylinder_agents.learning.config import load_config
    from cylinder_agents.support.extras import require_extra

    settings = load_config(config).changed(steps=steps)
    for extra in ("train", "tune"):
        require_extra(extra, "Tuning")
    from cylinder_envs.support import progress

    with progress.bar("Loading torch and Optuna"):
        from cylinder_agents.learning.tuning import tune

    tuned = tune(settings, out or Path("runs", f"tune-{Path(config).stem}"), trials)
    if as_json:
        print_json(tuned)
        return
    say(
        f"Of {tuned.trials} trials ({tuned.failed_trials} failed), trial {tuned.best_trial} did "
        f"best, with {tuned.mean_moves:.2f} moves in its validation episodes.",
        f"Its config is {tuned.config}. It may have been lucky, so judge it by a new seed.",
    )
