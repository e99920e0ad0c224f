"""SB3 models that were trained outside our run folders."""

import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

import torch
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import DummyVecEnv

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.table import TableTask
from cylinder_agents.core.task import MAX_MOVE_LIMIT, MOVE_LIMIT, FiniteTask, Task
from cylinder_agents.learning.sb3.beside import zoo_config, zoo_wrappers
from cylinder_agents.learning.sb3.inputs import IMAGE_AXES, Inputs
from cylinder_agents.learning.sb3.normalisation import (
    NAME_STATISTICS,
    LastObservations,
    read_statistics,
    require_plain_observations,
    statistics_of_zip,
    unknown_scale,
)
from cylinder_agents.learning.sb3.own_env import own_env_agent
from cylinder_agents.learning.sb3.policies import Estimator, Player, as_policy, is_stock
from cylinder_agents.learning.sb3.wrappers import Wrappers, is_open
from cylinder_agents.learning.trained_game import TrainedGame, settled_options
from cylinder_agents.tables.envs import Env
from cylinder_envs.core.game import PIXELS
from cylinder_envs.core.label import LABEL
from cylinder_envs.registry import env_specs, observation_options, options_of, short_id
from cylinder_envs.support.errors import CylinderError, quoted, whole_number

# Playing needs none of these, and unpickling one imports its module. RL Zoo's patches Gymnasium.
_LEFT_PICKLED = dict.fromkeys(
    ("learning_rate", "lr_schedule", "clip_range", "clip_range_vf", "exploration_schedule")
)
_MAX_FRAME_STACK = 1024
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
        is_plain = is_stock(model.predict) or type(model).__module__.startswith("sbx.")
        network = model.policy if is_plain and isinstance(model, BaseAlgorithm) else model
        return cls(name, network, vars(model), getattr(model, "env", None))

    @classmethod
    def unpickled(cls, path: Path) -> Self:
        """Needs no algorithm to be named, and reseeds no generator. The user must trust the zip."""
        try:
            data, weights, _ = load_from_zip_file(path, custom_objects=_LEFT_PICKLED, device="cpu")
            assert data is not None
            kind, sides = data["policy_class"], (data["observation_space"], data["action_space"])
            if kind.__module__.startswith("sbx."):
                raise CylinderError(f"{path} is SBX's. Load it with SBX, and pass the model.")
            schedule = [] if issubclass(kind, ARSPolicy) else [lambda _: 0.0]
            with torch.random.fork_rng(devices=[]):
                network = kind(*sides, *schedule, **data["policy_kwargs"])
            network.load_state_dict(weights["policy"])
        except CylinderError:
            raise
        except ImportError as error:
            raise CylinderError(
                f"{path} needs code that cannot be imported here: {error}."
            ) from None
        except (AssertionError, KeyError, RuntimeError, ValueError, zipfile.BadZipFile) as error:
            raise CylinderError(f"{path} is not a model saved by SB3: {error!r}.") from None
        return cls(path.stem, network, data, path=path, zoo=zoo_config(path))

    def agent(
        self,
        env: Env,
        options: Mapping[str, Any],
        vec_normalize: Any = None,
        frame_stack: int | None = None,
        ignore_wrappers: bool = False,
    ) -> Agent[Any]:
        """It brings the options of its training, as far as they are known. `options` win."""
        last = LastObservations.of(self.saved)
        wrappers = self._wrappers(last, vec_normalize, frame_stack)
        if not isinstance(env, str):
            return self._on_a_table(env, wrappers, last, vec_normalize, ignore_wrappers)
        trained = self._trained_game(env, wrappers)
        options = {**getattr(self.network, "env_options", {}), **options}
        if trained:
            task = trained.task_on(env, options)
        else:
            is_image = len(last.space.shape or ()) == IMAGE_AXES
            task = Task.of(env, {"observation": PIXELS, **options} if is_image else options)

        if wrappers.others and not ignore_wrappers:
            bare = Player(self.network, task, Inputs(last.space), {})
            return own_env_agent(self.name, bare, self.envs, task, wrappers.others[0])

        inputs = _inputs(task, wrappers, last)
        self._require_fit(task, inputs)
        if not trained:
            self._require_one_observation(task, inputs, options, wrappers)
        reward = options.get("reward")
        if trained and not wrappers.changing:
            reward = trained.task.reward.name
        return self._playing(task, inputs, reward, wrappers, last, vec_normalize)

    def _on_a_table(
        self,
        task: TableTask,
        wrappers: Wrappers,
        last: LastObservations,
        vec_normalize: Any,
        ignore_wrappers: bool,
    ) -> Agent[FiniteTask]:
        """Another env records no options, so the model plays the one that the caller gives."""
        if (missing := wrappers.beyond(task)) and not ignore_wrappers:
            raise CylinderError(
                f"The model's env has the wrapper {missing[0]}, and {task.env} as it was given "
                "does not. Give the env with that wrapper, or pass model.policy if it changes "
                "neither observations nor actions."
            )
        inputs = _inputs(task, wrappers, last)
        self._require_fit(task, inputs)
        return self._playing(task, inputs, task.reward_name, wrappers, last, vec_normalize)

    def _playing(
        self,
        task: FiniteTask,
        inputs: Inputs,
        reward: str | None,
        wrappers: Wrappers,
        last: LastObservations,
        vec_normalize: Any,
    ) -> Agent[FiniteTask]:
        if wrappers.statistics is None:
            require_plain_observations(self.name, last, is_said=vec_normalize is False)
        objective = {"gamma": self.saved.get("gamma"), "reward": reward}
        known = {name: value for name, value in objective.items() if value is not None}
        policy = as_policy(self.network, task, inputs, known)
        if isinstance(policy, Estimator):
            is_as_trained = vec_normalize is not None or self._has_wrappers_of_training(wrappers)
            policy.unknown_scale = unknown_scale(last, wrappers.statistics, is_as_trained)
        return Agent(self.name, policy, task)

    def _wrappers(self, last: LastObservations, vec_normalize: Any, frames: int | None) -> Wrappers:
        """As its env or its folder has them, unless the caller names them."""
        wrappers = Wrappers() if self.envs is None else Wrappers.around(self.envs)
        if self.zoo is not None:
            wrappers.frame_stack = self.zoo.get("frame_stack") or 1
            wrappers.move_limit = (self.zoo["env_kwargs"] or {}).get(MOVE_LIMIT)
            for name in zoo_wrappers(self.zoo):
                wrappers.add(name)
            if wrappers.others:
                raise CylinderError(
                    f"RL Zoo trained {self.path} under the wrapper {quoted(wrappers.others[0])}, "
                    "which may change its observations or actions. Load the model with its env in "
                    "Python, and pass that. If the wrapper changes neither, a copy of the zip in "
                    "another folder can be played."
                )
        if vec_normalize is not None:
            wrappers.statistics = None if vec_normalize is False else read_statistics(vec_normalize)
        elif self.path:
            wrappers.statistics = statistics_of_zip(self.path, last, self.zoo is not None)
        if frames is not None:
            wrappers.frame_stack = whole_number("frame_stack", frames, 1, _MAX_FRAME_STACK)
        return wrappers

    @property
    def _has_played_in_its_env(self) -> bool:
        """It has not if it was just loaded with that env, or given it."""
        return self.envs is not None and self.saved.get("_last_obs") is not None

    def _has_wrappers_of_training(self, wrappers: Wrappers) -> bool:
        if self.path and wrappers.statistics:
            return True
        return self._has_played_in_its_env or bool(self.zoo and not self.zoo.get("normalize"))

    def _trained_game(self, env: str, wrappers: Wrappers) -> TrainedGame | None:
        """The game that it learned, by the label that an env puts on its observation space."""
        own = _label([self.saved["observation_space"]])
        held = self.envs and _label(_bare_spaces(self.envs.unwrapped))
        label = (held or own) if self._has_played_in_its_env else (own or held)
        if not label and wrappers.statistics:  # a frame stack loses the label
            label = _label([wrappers.statistics.observation_space])

        specs, home = env_specs(), None
        if label:
            ids = (i for i in (short_id(env), *specs) if specs[i].kwargs["game"] == label["game"])
            home, options = next(ids, None), label["options"]
        elif self.zoo:
            home, options = self.zoo["env"], self.zoo["env_kwargs"] or {}
        if home is None or home not in specs:
            return None
        options = {MOVE_LIMIT: wrappers.move_limit, **options}
        limit = options[MOVE_LIMIT] or 0
        accepted = [*options_of(home), *([MOVE_LIMIT] if 0 < limit <= MAX_MOVE_LIMIT else [])]
        task = Task.of(home, {name: options[name] for name in accepted if name in options})
        return TrainedGame.of(self.name, task)

    def _require_fit(self, task: FiniteTask, inputs: Inputs) -> None:
        space, actions = self.saved["observation_space"], self.saved["action_space"]
        if space != inputs.network_space or actions != spaces.Discrete(task.action_count):
            stacked = f" in {inputs.frame_stack} frames" if inputs.frame_stack > 1 else ""
            fitting = self._fitting_flags(task, inputs, {}) if isinstance(task, Task) else []
            advice = f"If it was under VecFrameStack, give the number of frames with {_NAME_STACK}."
            raise CylinderError(
                f"The agent {self.name} observes {space} and has {getattr(actions, 'n', 0)} "
                f"actions, but {task.env} with these options gives {inputs.network_space}{stacked} "
                f"and has {task.action_count}. Use the env and options it was trained with. "
                + (f"It fits with {fitting[0]}." if fitting else advice)
            )
        if inputs.statistics and inputs.statistics.norm_obs:
            shape = inputs.statistics.observation_space.shape
            if shape not in (space.shape, inputs.space.shape):
                raise CylinderError(
                    f"The statistics are for observations of shape {shape}, and the agent "
                    f"{self.name} observes {space}. Name its own with {NAME_STATISTICS}."
                )

    def _require_one_observation(
        self, task: Task, inputs: Inputs, given: Mapping[str, Any], wrappers: Wrappers
    ) -> None:
        """A model that does not record its game must not fit two observations."""
        unsaid = f"The agent {self.name} does not record what it observed, and its shape also fits"
        if fitting := self._fitting_flags(task, inputs, given):
            raise CylinderError(
                f"{unsaid} {fitting[0]}. Say whether it was trained so, by giving that option as "
                "true or false (--set on the command line)."
            )
        is_stack_known = wrappers.frame_stack is not None or inputs.frame_stack > 1
        if task.observation.aids.get("history") and not is_stack_known:
            raise CylinderError(
                f"{unsaid} VecFrameStack, whose frames are those of history in the opposite order. "
                f"Give the env's options as in training, and the number of frames, or 1 if there "
                f"was no stack, with {_NAME_STACK}."
            )

    def _fitting_flags(self, task: Task, inputs: Inputs, given: Mapping[str, Any]) -> list[str]:
        """The changes to true-or-false options of the observation that give the model's space."""
        now, space, fitting = settled_options(task), self.saved["observation_space"], []
        names = [name for name in observation_options(task.env) if name not in given]
        flags = [name for name in names if isinstance(now.get(name), bool)]
        for values in product(*([now[name], not now[name]] for name in flags)):
            changes = {n: value for n, value in zip(flags, values, strict=True) if value != now[n]}
            with suppress(CylinderError):  # not all of them go together
                shown = Task.of(task.env, task.game.options | changes).observation.space
                if changes and replace(inputs, space=shown).network_space == space:
                    fitting.append(", ".join(f"{name}={value}" for name, value in changes.items()))
        return fitting


def _inputs(task: FiniteTask, wrappers: Wrappers, last: LastObservations) -> Inputs:
    """Images, which have one channel each, are stacked as channels, and all else end to end."""
    frame, shape = task.observation_space, tuple(last.space.shape)
    if len(shape) == IMAGE_AXES and shape[1:] == (frame.shape or ())[1:]:
        return Inputs(frame, wrappers.statistics, wrappers.frame_stack or shape[0], -IMAGE_AXES)
    return Inputs(frame, wrappers.statistics, wrappers.frame_stack or last.frames)


def _bare_spaces(envs: Any) -> list[Any]:
    if isinstance(envs, DummyVecEnv):
        return [env.unwrapped.observation_space for env in envs.envs]
    return envs.get_attr("observation_space") if is_open(envs) else [envs.observation_space]


def _label(of: list[Any]) -> dict[str, Any] | None:
    """The label of these spaces, with the options on which they all agree."""
    if not all(hasattr(space, LABEL) for space in of):
        return None
    first, *others = (getattr(space, LABEL) for space in of)
    agreed = {
        name: value
        for name, value in first["options"].items()
        if all(other["options"].get(name) == value for other in others)
    }
    return {**first, "options": agreed}
