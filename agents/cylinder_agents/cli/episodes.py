"""Commands about recordings: `record`, `score`, `render` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cylinder_agents.cli.arguments import (
    AgentName,
    AsJson,
    Env,
    FrameStack,
    MoveLimit,
    Overwrite,
    Sampled,
    Seed,
    Sets,
    Start,
    Statistics,
    Trust,
    env_options,
    start_from,
)
from cylinder_agents.cli.output import print_json, running_a_policy, say
from cylinder_agents.cli.scoring import print_score

_REPLAY_SECONDS = 0.6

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
    max_episode_steps: MoveLimit = None,
    trust: Trust = False,
    vec_normalize: Statistics = None,
    frame_stack: FrameStack = None,
    settings: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Play an agent and write its episodes to a file."""
    from cylinder_agents import api

    options = env_options(
        env,
        settings,
        max_episode_steps=max_episode_steps,
        vec_normalize=vec_normalize,
        frame_stack=frame_stack,
    )
    with running_a_policy(agent):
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


def score(
    file: Recording,
    part: Annotated[int | None, Option(help="Of a mixed file: one player on one game.")] = None,
    episodes: Annotated[int | None, Option(help="Only the first so many.")] = None,
    max_episode_steps: MoveLimit = None,
    as_json: AsJson = False,
) -> None:
    """Score a recording against perfect play, as `evaluate` scores an agent."""
    from cylinder_agents import api

    found = api.score(file, part=part, episodes=episodes, max_episode_steps=max_episode_steps)
    print_score(found, as_json)


def render(
    file: Recording,
    out: Annotated[
        Path | None,
        Option(help="A .gif, .mp4, .png, .svg, .pdf or .html. With none, replay it here."),
    ] = None,
    episode: Annotated[int, Option(help="Which one, from 1. A page goes on from there.")] = 1,
    versus: Annotated[Path | None, Option(help="Another recording, to show beside it.")] = None,
    moves: Annotated[
        str | None, Option(help="Draw only these, as in 0,3,5-7. 0 is the start.")
    ] = None,
) -> None:
    """Draw, replay or review a recording."""
    from cylinder_agents.episodes.choosing import episodes_from
    from cylinder_agents.episodes.showing import Request
    from cylinder_envs.core.trail import view_of
    from cylinder_envs.render.modes import show_text

    request = Request(file, out, episode, versus, moves)
    if request.check() is None:
        for so_far in next(episodes_from(file, episode)).trail.unfold():
            show_text(view_of(so_far.game).text(so_far), pause=_REPLAY_SECONDS)
    elif isinstance(review := request.fulfil(), Path):
        say(f"Wrote {out}, from episode {episode}.")
    else:
        after = episode + review.episodes
        held = f"episodes {episode} to {after - 1}" if review.episodes > 1 else f"episode {episode}"
        alone = f" {versus} has no rival for {review.without_rival} of them."
        rest = "" if review.is_whole else f" No more fit: go on with --episode {after}."
        say(f"Wrote {out}, with {held}.{alone * bool(review.without_rival)}{rest}")


def export(
    file: Recording,
    out: Annotated[Path | None, Option(help="The .npz to write [default: beside FILE].")] = None,
    minari: Annotated[str | None, Option(metavar="ID", help="Write a Minari dataset.")] = None,
    episodes: Annotated[int | None, Option(help="Only the first so many.")] = None,
    flat: Annotated[bool, Option("--flat", help="One row for each transition.")] = False,
    gamma: Annotated[float, Option(help="The discount of the true values.")] = 1.0,
    overwrite: Overwrite = False,
    settings: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Turn a recording into a dataset, with the exact value of every action."""
    from cylinder_agents import api
    from cylinder_agents.episodes.choosing import episodes_from

    changes = env_options(next(episodes_from(file, 1)).env, settings)
    done = api.export(
        file,
        out,
        minari=minari,
        episodes=episodes,
        flat=flat,
        gamma=gamma,
        overwrite=overwrite,
        **changes,
    )
    if as_json:
        print_json(done._asdict())
    else:
        say(f"Wrote {done.out}: episodes {done.episodes:,}, steps {done.steps:,}.")
