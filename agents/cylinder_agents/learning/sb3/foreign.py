"""SB3 models that were trained outside our run folders."""

import pickle
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import Task
from cylinder_agents.learning.sb3.beside import is_named_after, statistics_beside, zoo_config
from cylinder_agents.learning.sb3.inputs import Inputs
from cylinder_agents.learning.sb3.own_env import OwnEnv, options_in, read_env
from cylinder_agents.learning.sb3.passive import ONLOOKERS
from cylinder_agents.learning.sb3.policies import Estimator, as_policy, is_stock
from cylinder_agents.learning.sb3.traces import Traces
from cylinder_envs.core.game import PIXELS
from cylinder_envs.core.sticky import SHOW_PRESSED, STICKY
from cylinder_envs.registry import observation_options
from cylinder_envs.support.errors import CylinderError, quoted, whole_number
from cylinder_envs.support.files import expanded, reporting

# Playing needs none of these, and unpickling one imports its module. RL Zoo's patches Gymnasium.
_LEFT_PICKLED = dict.fromkeys(
    ("learning_rate", "lr_schedule", "clip_range", "clip_range_vf", "exploration_schedule")
)
_MAX_FRAME_STACK = 1024
_NAME_STATISTICS = "--vec-normalize FILE (vec_normalize= in Python or a suite's options)"
_NAME_STACK = "--frame-stack N (frame_stack= in Python or a suite's options)"


@dataclass(frozen=True)
class Model:
    name: str
    network: Any
    saved: Mapping[str, Any]
    """The algorithm's attributes, which are also what its zip holds."""
    envs: Any = None
    path: Path | None = None
    zoo: Mapping[str, Any] | None = None
    """The config that RL Zoo saved beside the zip."""

    @classmethod
    def live(cls, name: str, model: Any) -> Self:
        """An algorithm, or its network alone."""
        is_plain = isinstance(model, BaseAlgorithm) and is_stock(model.predict)
        network = model.policy if is_plain else model
        return cls(name, network, vars(model), getattr(model, "env", None))

    @classmethod
    def unpickled(cls, path: Path) -> Self:
        """Needs no algorithm to be named, and reseeds no generator. The user must trust the zip."""
        try:
            data, weights, _ = load_from_zip_file(path, custom_objects=_LEFT_PICKLED, device="cpu")
            assert data is not None
            kind, sides = data["policy_class"], (data["observation_space"], data["action_space"])
            schedule = [] if issubclass(kind, ARSPolicy) else [lambda _: 0.0]
            with torch.random.fork_rng(devices=[]):
                network = kind(*sides, *schedule, **data["policy_kwargs"])
            network.load_state_dict(weights["policy"])
        except ImportError as error:
            raise CylinderError(
                f"{path} needs code that cannot be imported here: {error}."
            ) from None
        except (AssertionError, KeyError, RuntimeError, ValueError, zipfile.BadZipFile) as error:
            raise CylinderError(f"{path} is not a model saved by SB3: {error!r}.") from None
        return cls(path.stem, network, data, path=path, zoo=zoo_config(path))

    def agent(
        self, env: str, options: Mapping[str, Any], vec_normalize: Any, frame_stack: int | None
    ) -> Agent:
        """It is shown what it was trained on, as far as that is known and `options` allow."""
        traces = Traces.of(self.saved)
        trained: dict[str, Any] = {"observation": PIXELS} if traces.saw_images else {}
        trained |= {**self._trained_options(), **getattr(self.network, "env_options", {})}
        if self.envs is not None or self.zoo is not None:  # its inputs are the same at any `sticky`
            trained.setdefault(SHOW_PRESSED, bool(trained.get(STICKY)))
        observed = observation_options(env)
        carried = {option: value for option, value in trained.items() if option in observed}
        task = Task.of(env, {**carried, **options})
        own = self._own_env(task)

        if vec_normalize is not None:
            own.statistics = _statistics(vec_normalize)
        elif self.path:
            own.statistics = self._statistics_beside(self.path, traces)
        if frame_stack is not None:
            own.frame_stack = whole_number("frame_stack", frame_stack, 1, _MAX_FRAME_STACK)
        frames, axis = traces.stacking(task.observation.space)
        inputs = Inputs(task.observation.space, own.statistics, own.frame_stack or frames, axis)
        self._require_fit(inputs, task)
        self._require_statistics(own, traces)
        caveat = self._doubt_about_stacking(own, traces, task)

        objective = {"gamma": self.saved.get("gamma"), "reward": own.options.get("reward")}
        known = {name: value for name, value in objective.items() if value is not None}
        policy = as_policy(self.network, task, inputs, known)
        if isinstance(policy, Estimator) and self.envs is None and own.statistics is None:
            policy.knows_reward_scale = not (
                traces.had_vec_normalize or (self.zoo or {}).get("normalize")
            )
        return Agent(self.name, policy, task, caveat=caveat)

    def _trained_options(self) -> dict[str, Any]:
        if self.envs is not None:
            return options_in(self.envs)
        return dict((self.zoo or {}).get("env_kwargs") or {})

    def _own_env(self, task: Task) -> OwnEnv:
        if self.envs is not None:
            return read_env(self.envs, task)
        if self.zoo is None:
            return OwnEnv()
        for wrapper in _zoo_wrappers(self.zoo):
            if wrapper.rpartition(".")[2] not in [kind.__name__ for kind in ONLOOKERS]:
                raise CylinderError(
                    f"RL Zoo trained {self.path} under the wrapper {quoted(wrapper)}, which may "
                    "change its observations or actions. Load the model with its env in Python, "
                    "and pass that. If the wrapper changes neither, a copy of the zip in another "
                    "folder can be played."
                )
        defaults = {"reward": Task.of(task.env).reward.name}
        return OwnEnv(defaults | self._trained_options(), None, self.zoo.get("frame_stack") or 1)

    def _statistics_beside(self, path: Path, traces: Traces) -> VecNormalize | None:
        """A folder may hold the statistics of another model."""
        file = statistics_beside(path)
        if file is None or traces.rule_out(statistics := _statistics(file)):
            return None
        if not (self.zoo or is_named_after(path, file) or traces.agree_with(statistics)):
            raise CylinderError(
                f"{path} was not saved with the statistics in {file}. Name its own, or these if "
                f"you mean them, with {_NAME_STATISTICS}."
            )
        return statistics

    def _require_fit(self, inputs: Inputs, task: Task) -> None:
        space, actions = self.saved["observation_space"], self.saved["action_space"]
        if space != inputs.network_space or actions != spaces.Discrete(task.world.action_count):
            stacked = f" in {inputs.frame_stack} frames" if inputs.frame_stack > 1 else ""
            raise CylinderError(
                f"The agent {self.name} observes {space} and has {getattr(actions, 'n', 0)} "
                f"actions, but {task.env} with these options gives {inputs.network_space}{stacked} "
                f"and has {task.world.action_count}. Use the env and options it was trained with. "
                + _advice_on_fit(space, inputs, task)
            )
        if inputs.statistics and inputs.statistics.norm_obs:
            shape = inputs.statistics.observation_space.shape
            if shape not in (space.shape, inputs.space.shape):
                raise CylinderError(
                    f"The statistics are for observations of shape {shape}, and the agent "
                    f"{self.name} observes {space}. Name its own with {_NAME_STATISTICS}."
                )

    def _require_statistics(self, own: OwnEnv, traces: Traces) -> None:
        if own.statistics is None and traces.were_scaled:
            raise CylinderError(
                f"The agent {self.name} was trained on scaled observations, as under VecNormalize, "
                f"and its statistics are missing. Name the file that VecNormalize.save wrote with "
                f"{_NAME_STATISTICS}."
            )

    def _doubt_about_stacking(self, own: OwnEnv, traces: Traces, task: Task) -> str | None:
        """Refuses a model that looks stacked, and gives a caveat for one that cannot be told."""
        is_bare_network = "policy_class" not in self.saved
        is_settled = own.frame_stack or traces.frames_outside_statistics > 1 or is_bare_network
        were_stacked = False if is_settled else traces.were_stacked(task)
        advice = (
            f"The agent {self.name} may have been trained under VecFrameStack, whose frames have "
            "the shape of history's but the opposite order. If so, give the env's options as in "
            f"training, and the number of frames with {_NAME_STACK}. Otherwise give 1."
        )
        if were_stacked:
            raise CylinderError(advice)
        return f"It is played with history. {advice}" if were_stacked is None else None


def _advice_on_fit(space: Any, inputs: Inputs, task: Task) -> str:
    other = not task.observation.shows_pressed
    with suppress(CylinderError):
        toggled = Task.of(task.env, task.game.options | {SHOW_PRESSED: other})
        if space == replace(inputs, space=toggled.observation.space).network_space:
            return f"It fits with {SHOW_PRESSED}={other}."
    return f"If it was under VecFrameStack, give the number of frames with {_NAME_STACK}."


def _zoo_wrappers(config: Mapping[str, Any]) -> list[str]:
    """Each is a name, or a table from its name to its arguments, alone or in a list."""
    listed = [config.get(key) or [] for key in ("env_wrapper", "vec_env_wrapper")]
    entries = [entry for part in listed for entry in (part if isinstance(part, list) else [part])]
    return [str(next(iter(entry)) if isinstance(entry, dict) else entry) for entry in entries]


def _statistics(source: Any) -> VecNormalize:
    if isinstance(source, VecNormalize):
        return source
    try:
        path = expanded(source)
    except TypeError:
        raise CylinderError(
            f"vec_normalize must be a file's path or a VecNormalize, not {quoted(source)}."
        ) from None
    with reporting("read", path):
        data = path.read_bytes()
    try:
        statistics = pickle.loads(data)
    except Exception as error:  # a damaged pickle can raise anything
        raise CylinderError(f"{path} was not saved by VecNormalize: {error!r}.") from None
    if not isinstance(statistics, VecNormalize):
        raise CylinderError(f"{path} holds {quoted(statistics)}, not a VecNormalize.")
    return statistics
