"""A suite of envs, agents and seeds in one TOML file."""

import json
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from cylinder_agents.evaluation.evaluate import MAX_EPISODES
from cylinder_agents.learning.config import Count, Seed
from cylinder_agents.support.settings import Settings, Whole
from cylinder_envs.registry import short_id
from cylinder_envs.support.errors import CylinderError, quoted

FORMAT = 1
MAX_JOBS = 10_000
MAX_DIAL_VALUES = 100

Episodes = Annotated[Whole, Field(ge=1, le=MAX_EPISODES)]


class SuiteEnv(NamedTuple):
    """An env as its jobs meet it, with any dial set to one value."""

    env: str
    label: str
    entry: str
    """The label of the entry that it comes from."""
    options: dict[str, Any]
    evaluation_options: dict[str, Any]
    dial: str = ""
    dial_value: Any = None


def value_text(value: Any) -> str:
    """A dial's value as a suite has it, but for the quotes round a word."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


class EnvEntry(Settings):
    env: str
    name: str = ""
    options: dict[str, Any] = Field(default_factory=dict)
    evaluation_options: dict[str, Any] = Field(default_factory=dict)
    dial: dict[str, Any] | None = None
    evaluation_dial: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _turns_one_dial_at_most(self) -> Self:
        if self.dial is None and self.evaluation_dial is None:
            return self
        if len(self._dials) != 1:
            raise CylinderError(
                f"An env takes one dial or evaluation_dial with one option, as in dial = "
                f"{{ sticky = [0, 0.25] }}, and this has {len(self._dials)} options. List the env "
                "again for each other dial."
            )
        ((option, values),) = self._dials
        if not isinstance(values, list) or not 2 <= len(values) <= MAX_DIAL_VALUES:
            raise CylinderError(
                f"The dial {quoted(option)} needs a list of 2 to {MAX_DIAL_VALUES} values, not "
                f"{quoted(values)}."
            )
        for place, value in enumerate(values):
            if value in values[:place]:
                raise CylinderError(f"The dial {quoted(option)} lists {quoted(value)} twice.")
        # What training gets may differ from an evaluation_dial: that is the point of one.
        if option in self.evaluation_options or (self.dial and option in self.options):
            raise CylinderError(f"{quoted(option)} is both a dial and a fixed option. Drop one.")
        return self

    @property
    def _dials(self) -> list[tuple[str, Any]]:
        return [*(self.dial or {}).items(), *(self.evaluation_dial or {}).items()]

    @property
    def label(self) -> str:
        return self.name or short_id(self.env)

    def expanded(self) -> list[SuiteEnv]:
        """An env for each value of its dial, or just itself."""
        plain = SuiteEnv(self.env, self.label, self.label, self.options, self.evaluation_options)
        return [
            plain._replace(
                label=f"{self.label}, {option}={value_text(value)}",
                options=self.options | ({option: value} if self.dial else {}),
                evaluation_options=self.evaluation_options | {option: value},
                dial=option,
                dial_value=value,
            )
            for option, values in self._dials
            for value in values
        ] or [plain]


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

    @cached_property
    def expanded_envs(self) -> list[SuiteEnv]:
        return [env for entry in self.envs for env in entry.expanded()]

    @model_validator(mode="after")
    def _has_no_twins(self) -> Self:
        settings = [env.label for env in self.expanded_envs if env.dial]
        labels: dict[str, list[Any]] = {
            "env": [entry.label for entry in self.envs] + settings,
            "agent": [agent.label for agent in self.agents],
            "seed": self.seeds,
        }
        for what, values in labels.items():
            value, count = Counter(values).most_common(1)[0]
            if count > 1:
                raise CylinderError(f"The {what} {value!r} is listed twice. Drop or rename one.")
        if len(self.expanded_envs) * len(self.agents) * len(self.seeds) > MAX_JOBS:
            raise CylinderError(f"A suite is limited to {MAX_JOBS:,} envs x agents x seeds.")
        return self
