"""A training config: one TOML file for each experiment."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from cylinder_agents.core.task import Task
from cylinder_agents.learning.algorithms import ALGORITHMS
from cylinder_agents.support.settings import Settings, Whole, locate, read_toml, with_paths_from
from cylinder_envs.registry import short_id
from cylinder_envs.support.errors import CylinderError, check_format, one_of
from cylinder_envs.support.files import PathLike

FORMAT = 1

Count = Annotated[Whole, Field(ge=1)]
Seed = Annotated[Whole, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]

_OWN_MODEL = (
    "`train` uses no wrappers or callbacks: train with RL Zoo or SB3, and score the model with "
    "`evaluate`."
)
_RL_ZOO_KEYS = {
    "n_timesteps": "Here it is steps, above any table.",
    "env_kwargs": "Here it is the [options] table.",
    "policy": "Here the algorithm decides the policy, so leave it out.",
    "normalize": f"It asks for VecNormalize, so leave it out. {_OWN_MODEL}",
    "frame_stack": f"A maze's history option shows past screens. {_OWN_MODEL}",
    **dict.fromkeys(["env_wrapper", "vec_env_wrapper", "callback", "monitor_kwargs"], _OWN_MODEL),
    **dict.fromkeys(
        ["noise_type", "noise_std", "use_sde", "sde_sample_freq"],
        "It is for continuous actions, so leave it out.",
    ),
}


class Schedule(Settings):
    """A value that changes evenly over a run."""

    start: Positive
    end: Weight


def value_at(setting: float | Schedule, progress: float) -> float:
    """A setting's value once this share of the run is done."""
    if isinstance(setting, Schedule):
        return setting.start + progress * (setting.end - setting.start)
    return setting


class Range(Settings):
    """The values that `tune` may try for one hyperparameter.

    They are whole numbers if both ends are written as integers, or if the setting takes no others.
    """

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: list[Any] | None = None

    @model_validator(mode="after")
    def _is_a_span_or_choices(self) -> Self:
        if self.low is None or self.high is None:
            is_sound = bool(self.choices) and self.low is self.high
        else:
            is_sound = not self.choices and self.low < self.high and (self.low > 0 or not self.log)
        if not is_sound:
            raise CylinderError("Give either choices, or low below high (above 0 if log is true).")
        return self


class Config(Settings):
    format: int = FORMAT
    name: str
    env: str
    algorithm: str = "PPO"
    steps: Count
    seed: Seed = 0
    n_envs: Annotated[Whole, Field(ge=1, le=65_536)] = 64
    threads: Annotated[Whole, Field(ge=1, le=256)] = 1
    evaluations: Annotated[Whole, Field(ge=1, le=10_000)] = 20
    training_move_limit: Count | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    training_options: dict[str, Any] = Field(default_factory=dict)
    hyperparameters: dict[str, Any] = Field(default_factory=dict)
    search: dict[str, Range] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _refuse_keys_from_elsewhere(cls, values: Any) -> Any:
        top = values if isinstance(values, dict) else {}
        inner = table if isinstance(table := top.get("hyperparameters"), dict) else {}
        for key in (*top, *inner):
            if key in _RL_ZOO_KEYS:
                raise CylinderError(f"{key} is a key of RL Zoo's configs. {_RL_ZOO_KEYS[key]}")
            if key in inner and key in cls.model_fields:
                raise CylinderError(f"{key} is no hyperparameter. Move it above the first table.")
        return values

    @field_validator("env")
    @classmethod
    def _is_registered(cls, env: str) -> str:
        return short_id(env)

    @field_validator("algorithm")
    @classmethod
    def _is_supported(cls, algorithm: str) -> str:
        return one_of("algorithm", algorithm, ALGORITHMS)

    @model_validator(mode="after")
    def _options_are_fit_for_training(self) -> Self:
        scored, trained = self.task, self.training_task
        if scored.game.is_held_out or trained.game.is_held_out:
            raise CylinderError(
                "Training and choosing its best weights may not use the test levels. Score on them "
                "afterwards, with `evaluate --set` or a suite's evaluation_options."
            )
        if scored.observation.space != trained.observation.space:
            raise CylinderError(
                "training_options change the observation, so the agent could not be evaluated. "
                "Move such options to [options]."
            )
        return self

    @cached_property
    def task(self) -> Task:
        """What the agent is scored on."""
        return Task.of(self.env, self.options)

    @cached_property
    def training_task(self) -> Task:
        task = self.task
        if self.training_options:
            task = Task.of(self.env, self.options | self.training_options)
        return replace(task, move_limit=self.training_move_limit or task.move_limit)

    def changed(self, **changes: Any) -> Self:
        """A checked copy. None leaves a value as it is."""
        given = {name: value for name, value in changes.items() if value is not None}
        return self.read(self.model_dump() | given) if given else self

    def self_contained(self) -> Self:
        """The same config, with the content of any file that its options name."""
        settled = {
            "options": self.task.self_contained(self.options),
            "training_options": self.training_task.self_contained(self.training_options),
        }
        return self.model_copy(update=settled)


def load_config(config: PathLike) -> Config:
    """The config in a file, or the shipped one of that name."""
    path = locate(config)
    values = read_toml(path)
    try:
        check_format("config", values.get("format", FORMAT), FORMAT)
        for table in ("options", "training_options"):
            if isinstance(values.get(table), dict) and "env" in values:
                values[table] = with_paths_from(path.parent, values["env"], values[table])
        return Config.read(values).self_contained()
    except CylinderError as error:
        raise CylinderError(f"{config}: {error}") from None
