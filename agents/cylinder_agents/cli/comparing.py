"""The `compare` command."""

from typing import Annotated

from typer import Option

from cylinder_agents.cli.arguments import (
    AgentName,
    AnyEnv,
    AsJson,
    MoveLimit,
    Sampled,
    Seed,
    Sets,
    Trust,
    env_options,
)
from cylinder_agents.cli.output import print_json, print_table, running_a_policy, say

_FIGURES = (
    ("wins", "win_rate", ".4%"),
    ("mean moves", "mean_moves", ".4f"),
    ("mean return", "mean_return", ".4f"),
)


def compare(
    env: AnyEnv,
    agent: AgentName,
    versus: Annotated[str, Option(help="The other agent.")],
    sampled: Sampled = False,
    episodes: Annotated[int | None, Option(help="Play about this many episodes each.")] = None,
    seed: Seed = 0,
    max_episode_steps: MoveLimit = None,
    trust: Trust = False,
    settings: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Score two agents on the same starts, and give their difference."""
    from cylinder_agents import api

    options = env_options(env, settings, max_episode_steps=max_episode_steps)
    with running_a_policy(agent), running_a_policy(versus):
        found = api.compare(
            env,
            agent,
            versus,
            deterministic=not sampled,
            episodes=episodes,
            seed=seed,
            trust=trust,
            **options,
        )
    if as_json:
        print_json(found)
        return
    rows = [
        [
            score.agent,
            score.observes,
            score.play,
            "exact" if score.exact else "estimate",
            *(score.stated(name, spec, spec.replace("4", "2")) for _, name, spec in _FIGURES),
        ]
        for score in (found.a, found.b)
    ]
    print_table(["agent", "observes", "play", "figures", *(each[0] for each in _FIGURES)], rows)
    how = "exact" if found.exact else f"an estimate from {found.episodes:,} pairs, seed {seed}"
    say("", f"{found.a.agent} minus {found.b.agent}, from the same starts of {found.a.game}: {how}")
    for label, name, spec in _FIGURES:
        if (difference := getattr(found, f"{name}_difference")) is not None:
            ends = [
                f"{end:+z{spec}}" for end in getattr(found, f"{name}_difference_interval") or ()
            ]
            say(
                f"  {label:<13}{difference:+z{spec}}" + f"  (95%: {' to '.join(ends)})" * bool(ends)
            )
