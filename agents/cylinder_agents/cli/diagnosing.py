"""The `diagnose` command."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cylinder_agents.cli.arguments import (
    AnyEnv,
    AsJson,
    FrameStack,
    MoveLimit,
    OptionalAgent,
    Sampled,
    Seed,
    Sets,
    Statistics,
    Trust,
    env_options,
)
from cylinder_agents.cli.output import print_json, print_table, remark, running_a_policy, say

if TYPE_CHECKING:
    from cylinder_agents.evaluation.diagnosis.result import Diagnosis

_FUNCTION = "MODULE:FUNCTION"
_FORMATS = ["svg", "pdf", "png"]


def diagnose(
    env: AnyEnv,
    agent: OptionalAgent = None,
    logits: Annotated[
        str | None, Option(metavar=_FUNCTION, help="From observations to a policy's logits.")
    ] = None,
    q: Annotated[
        str | None, Option(metavar=_FUNCTION, help="From observations to action values.")
    ] = None,
    v: Annotated[str | None, Option(metavar=_FUNCTION, help="From observations to values.")] = None,
    gamma: Annotated[
        float | None, Option(help="The discount that it learned with, if it does not record one.")
    ] = None,
    reward: Annotated[
        str | None, Option(help="The reward [default: its own, or the env's].")
    ] = None,
    sampled: Sampled = False,
    episodes: Annotated[int | None, Option(help="Take a quick sample of this size.")] = None,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="Also write a page (.html).")] = None,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each figure into this folder.")
    ] = None,
    figure_format: Annotated[
        str, Option("--format", help="Of the figures: svg, pdf or png.")
    ] = "svg",
    max_episode_steps: MoveLimit = None,
    trust: Trust = False,
    vec_normalize: Statistics = None,
    frame_stack: FrameStack = None,
    settings: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Say whether an agent's policy or its critic is at fault, and what to try."""
    from cylinder_agents import api
    from cylinder_envs.support.errors import one_of
    from cylinder_envs.support.files import replacing, write_text
    from cylinder_envs.support.locks import exclusive

    options = env_options(
        env,
        settings,
        reward=reward,
        max_episode_steps=max_episode_steps,
        vec_normalize=vec_normalize,
        frame_stack=frame_stack,
    )
    one_of("figure format", figure_format, _FORMATS)
    _check_outputs(out, figures)
    with ExitStack() as locks:
        for path in filter(None, (figures, out)):
            locks.enter_context(exclusive(path))
        with running_a_policy(logits or q or v or agent or ""):
            found = api.diagnose(
                env,
                agent,
                logits=logits,
                q=q,
                v=v,
                gamma=gamma,
                deterministic=not sampled,
                episodes=episodes,
                seed=seed,
                trust=trust,
                **options,
            )
        # First, so that a full disk does not cost the result.
        if as_json:
            print_json(found.to_json())
        else:
            _print(found)
        if out:
            from cylinder_agents.evaluation.diagnosis.page import page

            write_text(out, page(found))
            remark(f"Wrote {out}.")
        if figures:
            for name, figure in found.figures().items():
                with replacing(figures / f"{name}.{figure_format}") as scratch:
                    figure.savefig(scratch)
            remark(f"Wrote the figures into {figures}.")


def _check_outputs(out: Path | None, figures: Path | None) -> None:
    from cylinder_envs.support.errors import CylinderError, one_of
    from cylinder_envs.support.files import reporting

    if out:
        one_of("output type", out.suffix.lower(), [".html"])
        with reporting("write", out):
            if out.is_dir():
                raise IsADirectoryError("it is a folder")
    if figures and figures.exists() and not figures.is_dir():
        raise CylinderError(f"--figures takes a folder, and {figures} is a file.")


def _print(found: "Diagnosis") -> None:
    from cylinder_agents.evaluation.diagnosis import wording

    def show(heading: str, table: wording.Table) -> None:
        say("", heading)
        print_table(table.headings, table.rows)

    say(str(found))
    show(f"Its {wording.caption(found)}:", wording.play_table(found))
    for table in wording.losses(found):
        show(f"Where the loss comes from, by {table.headings[0]}:", table)
    if loops := wording.loops(found):
        show("The loops that catch the most starts:", loops)
        say("", "This shows the first:", found.loops[0].command)
    if found.critic:
        show(
            f"Its critic, held to its {wording.caption(found.critic)}:", wording.critic_table(found)
        )
        say(*wording.marks(found))
    for table in wording.by_distance(found):
        show(f"By moves from the win, over {wording.widest(found)}:", table)
    if found.notes:
        say("", *found.notes)
