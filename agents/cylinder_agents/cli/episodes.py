"""Commands about recordings: `record` and `render`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cylinder_agents.cli.arguments import (
    AgentName,
    AsJson,
    Env,
    Overwrite,
    Sampled,
    Seed,
    Sets,
    Start,
    Trust,
    env_options,
    start_from,
)
from cylinder_agents.cli.output import print_json, say

Recording = Annotated[Path, Argument(metavar="FILE", help="An episode file.")]


def record(
    env: Env,
    agent: AgentName,
    out: Annotated[Path, Option(help="The episode file to write (.jsonl).")],
    episodes: Annotated[int, Option(help="How many episodes to play.")] = 1,
    seed: Seed = 0,
    start: Start = None,
    sampled: Sampled = False,
    epsilon: Annotated[float, Option(help="The share of moves to make at random.")] = 0.0,
    overwrite: Overwrite = False,
    trust: Trust = False,
    settings: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Play an agent and write its episodes to a file."""
    from cylinder_agents import api

    options = env_options(env, settings)
    tally = api.record(
        env,
        agent,
        out,
        episodes=episodes,
        seed=seed,
        start=start_from(start, options),
        deterministic=not sampled,
        epsilon=epsilon,
        overwrite=overwrite,
        trust=trust,
        **options,
    )
    if as_json:
        print_json(tally)
    else:
        say(
            f"Wrote {out}: won {tally.wins} of {tally.episodes}, mean moves {tally.mean_moves:.2f}."
        )


def render(
    file: Recording,
    out: Annotated[Path, Option(help="The .gif to write.")],
    episode: Annotated[int, Option(help="Which episode, counted from 1.")] = 1,
) -> None:
    """Draw a recorded episode."""
    from cylinder_agents.showing import show

    show(file, out, episode)
    say(f"Wrote {out}.")
