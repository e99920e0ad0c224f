"""What `list` says of each env."""

import inspect
from dataclasses import dataclass

from cylinder_agents.players.builtin import builtin_names
from cylinder_agents.players.pretrained import pretrained_names
from cylinder_envs.registry import env_specs, game_class_of, move_limit, options_of


@dataclass(frozen=True)
class EnvFacts:
    id: str
    description: str
    move_limit: int
    agents: list[str]
    options: list[str]


def describe_envs() -> list[EnvFacts]:
    facts = []
    for name in env_specs():
        game = game_class_of(name)
        summary = (inspect.getdoc(game) or "").partition("\n")[0]
        agents = [*builtin_names(game), *pretrained_names(name)]
        options = [option for option in options_of(name) if option not in game.refused_options]
        facts.append(EnvFacts(name, summary, move_limit(name), agents, options))
    return facts
