"""An SB3 network as one of our policies."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy

from cylinder_agents.core.policy import Policy, Seeded, sample
from cylinder_agents.core.task import Array, Task
from cylinder_envs.support.errors import CylinderError


class _Player(Seeded):
    def __init__(self, network: Any, task: Task) -> None:
        self._network, self.env_options = network, task.observation.options


class FeedForward(_Player):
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
            if action_masks is None:  # it has never learned to avoid the keys that do nothing
                raise CylinderError(
                    'This agent was trained with masks. Pass action_masks=info["action_mask"].'
                )
            masked: Any = network.get_distribution(tensor, action_masks)
            chances = masked.distribution.probs
        else:
            chances = network.get_distribution(tensor).distribution.probs
        return np.asarray(chances.cpu().numpy() if is_batch else chances[0].cpu().numpy())


class Recurrent(_Player):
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


def as_policy(network: Any, task: Task) -> Policy:
    """A network of another kind keeps its own `predict`, and gives no probabilities."""
    if isinstance(network, RecurrentActorCriticPolicy):
        return Recurrent(network, task)
    is_known = isinstance(network, ActorCriticPolicy | MaskableActorCriticPolicy | DQNPolicy)
    return FeedForward(network, task) if is_known else network
