"""What comes with the package: envs, their agents, and configs."""

import inspect
from dataclasses import dataclass
from pathlib import Path

from cylinder_agents.builtin import builtin_names
from cylinder_agents.pretrained import pretrained_names
from cylinder_envs.registry import env_specs, game_class, move_limit, option_names


@dataclass(frozen=True)
class EnvFacts:
    id: str
    description: str
    move_limit: int
    agents: list[str]
    options: list[str]


def describe_envs() -> list[EnvFacts]:
    facts = []
    for name, spec in env_specs().items():
        game = game_class(spec.kwargs["game"])
        summary = (inspect.getdoc(game) or "").partition("\n")[0]
        options = option_names(spec.kwargs["game"])
        agents = [*builtin_names(game), *pretrained_names(name)]
        facts.append(EnvFacts(name, summary, move_limit(name), agents, options))
    return facts


def shipped(kind: str = "") -> dict[str, Path]:
    """The TOML files in a folder of configs, by name."""
    package = Path(__file__).parent
    # In a wheel they lie inside the package, and in a checkout at the top.
    root = package if (package / "configs").is_dir() else package.parents[1]
    return {path.stem: path for path in sorted((root / "configs" / kind).glob("*.toml"))}
