"""An SB3 network as one of our policies."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cache, partial
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from sb3_contrib.qrdqn.policies import QRDQNPolicy, QuantileNetwork
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork

from cylinder_agents.core.batch_sizes import in_few_sizes
from cylinder_agents.core.policy import Seeded, as_array, sample, with_masks
from cylinder_agents.core.task import Array, FiniteTask, Task
from cylinder_agents.learning.sb3.inputs import Inputs
from cylinder_agents.learning.sb3.normalisation import reward_unit
from cylinder_envs.support.errors import CylinderError

_LIBRARIES = ("stable_baselines3.", "sb3_contrib.", "torch.")
_OF_SBX = ("sbx.ppo.policies", "sbx.dqn.policies")
_INPUTS_AT_ONCE = 1 << 22


class Player(Seeded):
    """Any network, by its own `predict`, behind the wrappers that it was trained under."""

    def __init__(
        self, network: Any, task: FiniteTask, inputs: Inputs, objective: Mapping[str, Any]
    ):
        self._network, self._task, self._inputs = network, task, inputs
        self.env_options = task.observation.options if isinstance(task, Task) else {}
        self.objective = dict(objective)
        """What is known of the `gamma` and the env's `reward` that it was trained for."""

    @property
    def runs_users_code(self) -> bool:
        """Whether its play depends on more than its weights and the libraries."""
        layers: Any = getattr(self._network, "modules", list)()
        parts = [self._network, *layers, *filter(None, [self._inputs.statistics])]
        return not all(map(is_stock, map(type, parts)))

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, Any]:
        act = partial(self._act, deterministic=deterministic, masks=action_masks)
        return self._ask(act, observation, state, episode_start)

    def _ask(
        self,
        question: Callable[..., tuple[Array, Any]],
        observation: Array,
        state: Any,
        episode_start: Array | None,
    ) -> tuple[Array, Any]:
        """A frame stack goes into the state, ahead of any memory of the network's own."""
        if self._inputs.frame_stack == 1:
            return question(self._inputs.show(observation)[0], state, episode_start)
        stack, *memory = state or (None,)
        shown, stack = self._inputs.show(observation, stack, episode_start)
        answer, kept = question(shown, memory[0] if memory else None, episode_start)
        return answer, (stack,) if kept is None else (stack, kept)

    def _act(
        self, shown: Array, memory: Any, begins: Any, deterministic: bool, masks: Array | None
    ) -> tuple[Array, Any]:
        device, seed = self._network.device, int(self.random.integers(1 << 62))
        gpus = [device.index] if device.type == "cuda" else []
        with torch.random.fork_rng(gpus):  # it samples from the generator of its own device
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                torch.cuda.default_generators[gpu].manual_seed(seed)
            actions, memory = with_masks(self._network.predict)(
                masks, shown, state=memory, episode_start=begins, deterministic=deterministic
            )
        return actions, memory


class Estimator(Player):
    """A network that has learned values too."""

    unknown_scale: str | None = None
    """What to ask for, if the scale of the rewards that it learned from is not known."""

    def having_learned(self, reward: str) -> Self:
        """The same, with the caller's word for its reward if that is not known."""
        told = copy(self)
        told.objective = {"reward": reward} | self.objective
        return told

    def part(self, network: Any) -> Self | None:
        """One of its own networks, such as `q_net`, behind the same wrappers. None for another."""
        if not isinstance(network, BasePolicy) or network not in self._network.modules():
            return None
        part = copy(self)
        part._network = network
        return part

    def estimates(
        self, observation: Array, state: Any = None, episode_start: Array | None = None
    ) -> tuple[Array, Any]:
        """Action values of shape (n, actions), or a critic's of shape (n,), in the env's units.

        A recurrent critic has a memory of its own, so this `state` is not the one of `predict`.
        """
        unit = self._unit()
        with torch.no_grad():
            values, state = self._ask(self._values, observation, state, episode_start)
        return values * unit, state

    def _unit(self) -> float:
        """It is worked out each time, since the statistics move while a model learns."""
        if self.unknown_scale:
            raise CylinderError(self.unknown_scale)
        if "reward" not in self.objective:
            raise CylinderError(
                "The reward that this model learned from is not known, since it does not record "
                "one, or a wrapper may have changed it. Name it with --reward (reward= in Python)."
            )
        if (statistics := self._inputs.statistics) is None:
            return 1.0
        learned = self._task.paying(self.objective["reward"])
        return reward_unit(statistics, np.concatenate(learned.possible_rewards).tolist())

    def _values(self, shown: Array, memory: Any, begins: Any) -> tuple[Array, Any]:
        def values(tensor: torch.Tensor, _masks: None) -> Any:
            found = _action_values(self._network, tensor)
            return self._network.predict_values(tensor)[:, 0] if found is None else found

        return self._in_parts(values, shown, None), None

    def _evaluation_mode(self) -> None:
        if any(module.training for module in self._network.modules()):  # it is slow to set
            self._network.set_training_mode(False)

    @torch.no_grad()
    def _in_parts(self, ask: Callable[..., Any], shown: Array, masks: Array | None) -> Array:
        """A batch of images, or of indices that SB3 makes one-hot, is cut to fit in memory."""
        self._evaluation_mode()
        space = self._network.observation_space
        size = max(_INPUTS_AT_ONCE // spaces.flatdim(space), 1)
        if np.ndim(shown) == len(space.shape):
            return as_array(ask(self._network.obs_to_tensor(shown)[0], masks)[0])
        answers = []
        for part in (slice(first, first + size) for first in range(0, len(shown), size)):
            tensor, _ = self._network.obs_to_tensor(shown[part])
            answers.append(as_array(ask(tensor, None if masks is None else masks[part])))
        return np.concatenate(answers)


class FeedForward(Estimator):
    def _act(
        self, shown: Array, memory: Any, begins: Any, deterministic: bool, masks: Array | None
    ) -> tuple[Array, None]:
        chances = self._chances(shown, masks)
        return chances.argmax(axis=-1) if deterministic else sample(chances, self.random), None

    def _chances(self, shown: Array, masks: Array | None) -> Array:
        return self._in_parts(self._distribution, shown, masks)

    def _distribution(self, tensor: torch.Tensor, masks: Array | None) -> Any:
        network = self._network
        if (values := _action_values(network, tensor)) is not None:  # it has only a best action
            return torch.eye(values.shape[1])[values.argmax(dim=1).cpu()]
        if isinstance(network, MaskableActorCriticPolicy):
            if masks is None:  # it has never learned to avoid the keys that do nothing
                raise CylinderError(
                    'This agent was trained with masks. Pass action_masks=info["action_mask"].'
                )
            masked: Any = network.get_distribution(tensor, masks)
            return masked.distribution.probs
        return network.get_distribution(tensor).distribution.probs


class SingleFrame(FeedForward):
    """A feed-forward network that is shown one frame."""

    def action_probabilities(self, observation: Array, action_masks: Array | None = None) -> Array:
        return self._chances(self._inputs.show(observation)[0], action_masks)


class Recurrent(Estimator):
    def _act(
        self, shown: Array, memory: Any, begins: Any, deterministic: bool, masks: Array | None
    ) -> tuple[Array, Any]:
        self._latest = shown, memory, begins
        return super()._act(shown, memory, begins, deterministic, masks)

    @torch.no_grad()
    def latest_probabilities(self) -> Array:
        """What the last batch's actions were drawn from, given its memories."""
        shown, memory, begins = self._latest
        tensor, _ = self._network.obs_to_tensor(shown)
        lstm = self._lstm_state(memory, len(tensor))
        found, _ = self._network.get_distribution(tensor, lstm, self._tensor(begins))
        return as_array(found.distribution.probs)

    def _values(self, shown: Array, memory: Any, begins: Any) -> tuple[Array, Any]:
        self._evaluation_mode()
        tensor, is_batch = self._network.obs_to_tensor(shown)
        actors, critics = (self._lstm_state(each, len(tensor)) for each in memory or (None, None))
        states = RNNStates(actors, critics)
        starts = self._tensor(np.zeros(len(tensor)) if begins is None else begins)
        _, values, _, states = self._network(tensor, states, starts, deterministic=True)
        memory = tuple(tuple(map(as_array, lstm)) for lstm in states)
        return as_array(values[:, 0] if is_batch else values[0, 0]), memory

    def _lstm_state(self, memory: Any, count: int) -> tuple[torch.Tensor, ...]:
        layers, _, width = self._network.lstm_hidden_state_shape
        return tuple(map(self._tensor, memory or np.zeros((2, layers, count, width))))

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self._network.device)


class Sbx(SingleFrame):
    """The policy of SBX's PPO or DQN, whose networks are in JAX."""

    def _chances(self, shown: Array, masks: Array | None) -> Array:
        if hasattr(self._network, "qf"):
            return np.asarray(np.eye(self._task.action_count)[self._apply("qf", shown).argmax(-1)])
        return self._apply("actor", shown)

    def _values(self, shown: Array, memory: Any, begins: Any) -> tuple[Array, Any]:
        if hasattr(self._network, "qf"):
            return self._apply("qf", shown), None
        return self._apply("vf", shown)[..., 0], None

    def _apply(self, name: str, shown: Array) -> Array:
        state = getattr(self._network, f"{name}_state")
        prepared, is_batch = self._network.prepare_obs(shown)
        ask = partial(_jitted(), state.apply_fn, state.params)
        found = in_few_sizes(lambda batch: np.asarray(ask(batch)), prepared)
        return found if is_batch else found[0]


@cache
def _jitted() -> Any:
    """Applies a network of SBX's. An actor's distribution is slow to make unless it is compiled."""
    import jax

    def numbers(network: Any, weights: Any, batch: Array) -> Any:
        answer = network(weights, batch)
        return answer if isinstance(answer, jax.Array) else answer.probs_parameter()

    return jax.jit(numbers, static_argnums=0)


class UnknownCritic(Player):
    """A model of a kind that we do not know, and that may well have a critic."""

    def estimates(self, observation: Array, state: Any = None, episode_start: Any = None) -> Any:
        raise CylinderError(
            f"The critic of a {type(self._network).__name__} cannot be read. Give it beside the "
            "model, as v= or q=. To diagnose its play alone, give the line below as the agent. A "
            "function gets the env's own observations, with no VecNormalize or frame stack.\n"
            "    lambda x: model.predict(x, deterministic=True)"
        )


def as_policy(
    network: Any,
    task: FiniteTask,
    inputs: Inputs | None = None,
    objective: Mapping[str, Any] | None = None,
) -> Player:
    inputs = inputs or Inputs(task.observation_space)
    return _player_class(network, inputs)(network, task, inputs, objective or {})


def is_stock(code: Any) -> bool:
    """Whether a class or method is the libraries' own."""
    return str(getattr(code, "__module__", "")).startswith(_LIBRARIES)


def _player_class(network: Any, inputs: Inputs) -> type[Player]:
    if isinstance(network, RecurrentActorCriticPolicy):
        return Recurrent
    known = ActorCriticPolicy | MaskableActorCriticPolicy | DQNPolicy | QRDQNPolicy
    if not isinstance(network, known | QNetwork | QuantileNetwork):
        if type(network).__module__ in _OF_SBX and inputs.frame_stack == 1:
            return Sbx
        has_none = isinstance(getattr(network, "policy", network), ARSPolicy)
        return Player if has_none else UnknownCritic
    if not (is_stock(network.predict) and is_stock(network._predict)):  # it chooses its own way
        return Estimator
    return SingleFrame if inputs.frame_stack == 1 else FeedForward


def _action_values(network: Any, tensor: torch.Tensor) -> Any:
    if isinstance(network, DQNPolicy | QRDQNPolicy):
        network = network.q_net if isinstance(network, DQNPolicy) else network.quantile_net
    if isinstance(network, QuantileNetwork):
        return network(tensor).mean(dim=1)
    return network(tensor) if isinstance(network, QNetwork) else None
