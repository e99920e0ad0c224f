"""The trained agents that come with the package. Each is a run folder under `weights/`."""

import json
from pathlib import Path

from cylinder_envs.registry import short_id
from cylinder_envs.support.errors import CylinderError, one_of

PRETRAINED = "pretrained"
WEIGHTS = Path(__file__).parents[1] / "weights"
INDEX = WEIGHTS / "index.json"
"""For each env, the names of its agents, best first."""


def is_pretrained(agent: str) -> bool:
    return agent.partition(":")[0] == PRETRAINED


def pretrained_names(env: str) -> list[str]:
    """What `--agent` takes for this env."""
    names = [f"{PRETRAINED}:{name}" for name in _index().get(short_id(env), [])]
    return [PRETRAINED, *names] if names else []


def pretrained_run(agent: str, env: str) -> str:
    """The folder that `pretrained` or `pretrained:NAME` stands for, as `--agent` would take it."""
    if agent != PRETRAINED:
        known = [name for names in _index().values() for name in names]
        return str(WEIGHTS / one_of("pretrained agent", agent.partition(":")[2], known))
    if not pretrained_names(env):
        raise CylinderError(f"No trained agent is shipped for {short_id(env)}.")
    return str(WEIGHTS / _index()[short_id(env)][0])


def _index() -> dict[str, list[str]]:
    index: dict[str, list[str]] = json.loads(INDEX.read_bytes())
    return index
