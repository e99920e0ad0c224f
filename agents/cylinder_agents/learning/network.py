"""An SB3 network as one of our policies, and its weights as plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy

from cylinder_agents.learning.config import Config
from cylinder_agents.learning.hyperparameters import policy_class, sb3_arguments
from cylinder_agents.policy import Policy, Seeded, sample
from cylinder_agents.task import Array
from cylinder_envs.errors import CylinderError

_POLICY, _OPTIMISER = "policy.", "optimiser."


class FeedForward(Seeded):
    def __init__(self, network: Any) -> None:
        self._network = network

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, None]:
        chances = self.action_probabilities(observation, action_masks)
        return chances.argmax(axis=-1) if deterministic else sample(chances, self.random), None

    @torch.no_grad()
    def action_probabilities(self, observation: Array, action_masks: Array | None = None) -> Array:
        network = self._network
        network.set_training_mode(False)
        tensor, is_batch = network.obs_to_tensor(observation)
        if isinstance(network, DQNPolicy):  # it has only a best action
            values = network.q_net(tensor)
            chances = torch.eye(values.shape[1])[values.argmax(dim=1).cpu()]
        elif isinstance(network, MaskableActorCriticPolicy):
            masked: Any = network.get_distribution(tensor, action_masks)
            chances = masked.distribution.probs
        else:
            chances = network.get_distribution(tensor).distribution.probs
        return np.asarray(chances.cpu().numpy() if is_batch else chances[0].cpu().numpy())


class Recurrent(Seeded):
    def __init__(self, network: Any) -> None:
        self._network = network

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, Any]:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.random.integers(1 << 62)))
            actions, state = self._network.predict(observation, state, episode_start, deterministic)
        return actions, state


def as_policy(network: Any) -> Policy:
    """A network of another kind keeps its own `predict`, and gives no probabilities."""
    if isinstance(network, RecurrentActorCriticPolicy):
        return Recurrent(network)
    is_known = isinstance(network, ActorCriticPolicy | MaskableActorCriticPolicy | DQNPolicy)
    return FeedForward(network) if is_known else network


def rebuild(config: Config, arrays: Mapping[str, Array]) -> Policy:
    """The network from its config and weights: nothing is unpickled, and no generator reseeded."""
    game = config.task.game
    actions = Discrete(len(game.keys))
    with torch.random.fork_rng(devices=[]):
        network = policy_class(config.algorithm)(
            game.observer.space, actions, lambda _: 0.0, **sb3_arguments(config)["policy_kwargs"]
        )
    restore(network, arrays)
    return as_policy(network)


def arrays_of(network: Any, with_optimiser: bool) -> dict[str, Array]:
    tensors = {_POLICY + name: tensor for name, tensor in network.state_dict().items()}
    if with_optimiser:
        for number, moments in network.optimizer.state_dict()["state"].items():
            tensors |= {f"{_OPTIMISER}{number}.{name}": tensor for name, tensor in moments.items()}
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def restore(network: Any, arrays: Mapping[str, Array]) -> None:
    weights: dict[str, torch.Tensor] = {}
    optimiser = network.optimizer.state_dict()
    for name, array in arrays.items():
        if name.startswith(_OPTIMISER):
            _, number, moment = name.split(".")
            optimiser["state"].setdefault(int(number), {})[moment] = torch.tensor(array)
        else:
            weights[name.removeprefix(_POLICY)] = torch.tensor(array)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()
        raise CylinderError(f"The run's weights do not fit its config: {cause}") from None
    network.optimizer.load_state_dict(optimiser)
