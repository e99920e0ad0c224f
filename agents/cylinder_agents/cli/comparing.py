"""The `compare` command."""

from typing import Annotated

from typer import Option

from cylinder_agents.cli.arguments import (
    AgentName,
    AsJson,
    Env,
    MoveLimit,
    Sampled,
    Seed,
    Sets,
    Trust,
    env_options,
)
from cylinder_agents.cli.output import print_json, print_table, running_a_policy, say


def compare(
    env: Env,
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
            f"{score.win_rate:.2%}",
            f"{score.mean_moves:.4f}",
        ]
        for score in (found.a, found.b)
    ]
    print_table(["agent", "observes", "play", "figures", "wins", "mean moves"], rows)
    how = "exact" if found.exact else f"an estimate from {found.episodes:,} pairs, seed {seed}"
    wins, moves = found.win_rate_difference_interval, found.mean_moves_difference_interval
    say(
        "",
        f"{found.a.agent} minus {found.b.agent}, from the same starts of {found.a.env}: {how}",
        f"  wins        {found.win_rate_difference:+.4%}"
        + ("  (95%: {:+.2%} to {:+.2%})".format(*wins) if wins else ""),
        f"  mean moves  {found.mean_moves_difference:+.4f}"
        + ("  (95%: {:+.2f} to {:+.2f})".format(*moves) if moves else ""),
    )
