"""A suite of envs, agents and seeds in one TOML file."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from cylinder_agents.evaluation.evaluate import MAX_EPISODES
from cylinder_agents.learning.config import Count, Seed
from cylinder_agents.support.settings import Settings, Whole
from cylinder_envs.registry import short_id
from cylinder_envs.support.errors import CylinderError

FORMAT = 1
MAX_JOBS = 10_000

Episodes = Annotated[Whole, Field(ge=1, le=MAX_EPISODES)]


class EnvEntry(Settings):
    env: str
    name: str = ""
    options: dict[str, Any] = Field(default_factory=dict)
    evaluation_options: dict[str, Any] = Field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.name or short_id(self.env)


class AgentEntry(Settings):
    agent: str = ""
    config: str = ""
    runs: list[str] = Field(default_factory=list)
    name: str = ""
    envs: list[str] = Field(default_factory=list)
    options: dict[str, Any] = Field(default_factory=dict)
    steps: Count | None = None
    episodes: Episodes | None = None
    optional: bool = False

    @model_validator(mode="after")
    def _is_played_or_trained(self) -> Self:
        kinds = sum(map(bool, (self.agent, self.runs, self.config)))
        if kinds != 1 or (self.steps and not self.config):
            raise CylinderError(
                "Give either agent, to score it, or config and steps, to train it, "
                "or runs, to score them as the seeds of one row."
            )
        if self.runs and not self.name:
            raise CylinderError("A row of runs needs a name.")
        return self

    @property
    def label(self) -> str:
        return self.name or self.agent or Path(self.config).stem


def _bare(key: str) -> BeforeValidator:
    """Lets a plain string stand for a table with that one key."""
    return BeforeValidator(lambda entry: {key: entry} if isinstance(entry, str) else entry)


class Suite(Settings):
    format: int = FORMAT
    name: str
    envs: list[Annotated[EnvEntry, _bare("env")]] = Field(min_length=1)
    agents: list[Annotated[AgentEntry, _bare("agent")]] = Field(min_length=1)
    seeds: list[Seed] = Field(default=[0], min_length=1)
    episodes: Episodes | None = None

    @model_validator(mode="after")
    def _has_no_twins(self) -> Self:
        labels: dict[str, list[Any]] = {
            "env": [env.label for env in self.envs],
            "agent": [agent.label for agent in self.agents],
            "seed": self.seeds,
        }
        for what, values in labels.items():
            value, count = Counter(values).most_common(1)[0]
            if count > 1:
                raise CylinderError(f"The {what} {value!r} is listed twice. Drop or rename one.")
        if len(self.envs) * len(self.agents) * len(self.seeds) > MAX_JOBS:
            raise CylinderError(f"A suite is limited to {MAX_JOBS:,} envs x agents x seeds.")
        return self
