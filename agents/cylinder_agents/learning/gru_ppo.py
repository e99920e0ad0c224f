"""PPO with action masks and, unless `gru_size` is 0, a GRU as its memory.

A minibatch is the whole rollout of some of the envs, replayed from the memory that they began with.
Where an episode begins, the memory is multiplied by zero, so that nothing is cut up or padded.
"""

from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from cylinder_agents.core.policy import Agent, Seeded, sample
from cylinder_agents.core.task import Array, Task
from cylinder_agents.learning.config import (
    Config,
    Count,
    Positive,
    Schedule,
    Share,
    Weight,
    value_at,
)
from cylinder_agents.learning.footprint import FLOAT, training_needs
from cylinder_agents.learning.network_learner import (
    NetworkLearner,
    allowed,
    horizon,
    needs_rescaling,
)
from cylinder_agents.learning.run import Arrays
from cylinder_agents.learning.trainer import (
    CommonSettings,
    Envs,
    Linear,
    Preprocessor,
    Trainer,
    lambda_returns,
    seeded,
    sizes_of,
)
from cylinder_agents.support.settings import Whole
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.memory import require_room

_MASKED = -1e9  # as a logit. Minus infinity would make the entropy NaN
_LONGEST_KEPT = 4.0  # as the update gate's bias: at first, the slowest unit fades over 55 moves


class Hyperparameters(CommonSettings):
    """As in SB3. `learning_rate`, `device` and `precision` are in `trainer.CommonSettings`."""

    width: Count = 64
    """That of the layers, and `gru_size` is that of the memory."""
    gru_size: Annotated[Whole, Field(ge=0)] = 64
    n_steps: Count = 32
    n_epochs: Count = 2
    n_minibatches: Count = 4
    gamma: Share = 0.97
    gae_lambda: Share = 0.9
    clip_range: Positive = 0.2
    ent_coef: Weight | Schedule = 0.01
    vf_coef: Weight = 0.5
    payoff_coef: Weight = 0.0
    """The weight of an auxiliary loss: to predict whether a move's reward will be above zero."""
    reward_scale: Positive = 1.0
    """The critic learns rewards times this. Its estimates are still given in the env's units."""


class Gru(nn.Module):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.from_input = Linear(inputs, 3 * size)
        self.from_memory = nn.Linear(size, 3 * size, bias=False)
        self.from_input.bias.data[size : 2 * size] += torch.linspace(0, _LONGEST_KEPT, size)

    def forward(self, inputs: Tensor, memory: Tensor, goes_on: Tensor) -> Tensor:
        """The memory after each step. `goes_on` is 0 where an episode begins, and otherwise 1."""
        weights, size = self.from_memory.weight.to(inputs.dtype).T, memory.shape[-1]
        memories = []
        for given, kept in zip(self.from_input(inputs), goes_on[..., None], strict=True):
            memory = memory * kept
            given_gates, given_news = torch.split(given, [2 * size, size], dim=1)
            own_gates, own_news = torch.split(memory @ weights, [2 * size, size], dim=1)
            reset, update = (given_gates + own_gates).sigmoid().chunk(2, dim=1)
            memory = given_news.addcmul(reset, own_news).tanh().lerp(memory, update)
            memories.append(memory)
        return torch.stack(memories)


class Outputs(NamedTuple):
    """Each has the axes step and env first, except `memory`: each env's after the last step."""

    logits: Tensor
    payoff_logits: Tensor
    values: Tensor
    memory: Tensor


class ActorCritic(nn.Module):
    """One trunk, with heads for the policy, the value and the sign of the reward."""

    def __init__(self, inputs: int, actions: int, settings: Hyperparameters) -> None:
        super().__init__()
        width, self.memory_size = settings.width, settings.gru_size
        self.encoder = Linear(inputs, width)
        self.gru = Gru(width, self.memory_size) if self.memory_size else None
        self.hidden = Linear(width + self.memory_size, width)
        self.output = nn.Linear(width, 2 * actions + 1)
        nn.init.normal_(self.output.weight, std=0.01)
        nn.init.zeros_(self.output.bias)

    def forward(self, inputs: Tensor, memory: Tensor, goes_on: Tensor) -> Outputs:
        seen = self.encoder(inputs).relu()
        if self.gru:
            memories = self.gru(seen, memory, goes_on)
            seen, memory = torch.cat([seen, memories], dim=-1), memories[-1]
        outputs = self.output(self.hidden(seen).relu().float())
        logits, payoff_logits = outputs[..., :-1].chunk(2, dim=-1)
        return Outputs(logits, payoff_logits, outputs[..., -1], memory)


class RolloutBuffer(NamedTuple):
    """Each has the axes step and env first. `memory` is that before the first step.

    `penalties` are added to the logits to mask them. `is_move` is false where an env only reset.
    """

    memory: Tensor
    inputs: Tensor
    goes_on: Tensor
    penalties: Tensor
    actions: Tensor
    log_probs: Tensor
    is_move: Tensor
    is_paid: Tensor
    returns: Tensor
    advantages: Tensor


def train_gru_ppo(envs: Envs, steps: int, seed: int = 0, **hyperparameters: Any) -> ActorCritic:
    """Train an actor and critic for `steps` moves, summed over any Gymnasium vector env.

    Observations are a Box or Discrete, and actions Discrete. `info["action_mask"]` is heeded where
    there is one. The autoreset mode must be NextStep, Gymnasium's default: others are refused.
    The keywords are the fields of `Hyperparameters`, and `n_minibatches` may not be more than the
    number of envs. The envs are left open.
    """
    settings = Hyperparameters.read(hyperparameters)
    with seeded(seed):
        network = ActorCritic(*sizes_of(envs), settings)
    GruPPO(envs, network, settings, steps, seed).train()
    return network


class GruPPO(Trainer):
    """The critic learns in units of `return_size` over `reward_scale`."""

    def __init__(
        self,
        envs: Envs,
        network: ActorCritic,
        settings: Hyperparameters,
        total_steps: int,
        seed: int,
        rescale: bool = False,
        return_size: float = 1,
    ) -> None:
        _require_enough_envs(settings, envs.num_envs)
        super().__init__(envs, network, settings, total_steps, seed, rescale)
        self._settings, self._unit = settings, return_size / settings.reward_scale
        self._begins, self._ended = np.ones(envs.num_envs, bool), np.zeros(envs.num_envs, bool)
        self._memory = self.tensor(np.zeros((envs.num_envs, settings.gru_size))).to(self.precision)

    def update(self) -> None:
        rollout = self._collect()
        for _ in range(self._settings.n_epochs):
            order = self.tensor(self.random.permutation(self.envs.num_envs))
            for envs in order.tensor_split(self._settings.n_minibatches):
                self._fit(RolloutBuffer(*(part.index_select(1, envs) for part in rollout)))

    @torch.no_grad()
    def _collect(self) -> RolloutBuffer:
        settings, first_memory, seen = self._settings, self._memory, []
        shape = settings.n_steps, self.envs.num_envs
        values = np.empty((shape[0] + 1, shape[1]), np.float32)
        rewards = np.empty(shape, np.float32)
        terminated, ended, is_move = np.empty((3, *shape), np.bool_)
        # The largest of the logits plus Gumbel noise is a draw from their softmax.
        uniform = self.random.random((*shape, self.action_count), np.float32)
        noise = -self.tensor(uniform).clamp_(min=1e-12).log_().neg_().log_()
        for step in range(settings.n_steps + 1):
            inputs = self.inputs[None]
            goes_on = self.tensor(~self._begins[None]).to(self.precision)
            logits, _, estimates, memory = self.network(inputs, self._memory, goes_on)
            values[step] = estimates[0].numpy(force=True)
            if step == settings.n_steps:  # that pass was only for the last values
                break
            penalties = self.tensor(~self.masks.T.copy() * np.float32(_MASKED))
            logits = logits + penalties
            actions = (logits + noise[step]).argmax(dim=-1)
            seen.append((inputs, goes_on, penalties[None], actions[..., None], logits))

            rewards[step], terminated[step], truncated = self.step(actions[0].numpy(force=True))
            # An env that had ended before this step has now been reset, and begins an episode.
            self._memory, self._begins = memory, self._ended
            ended[step] = self._ended = terminated[step] | truncated
            is_move[step] = ~self._begins
        self.steps += int(np.count_nonzero(is_move))

        rewards /= self._unit
        returns = lambda_returns(
            rewards, values[1:], terminated, ended, settings.gamma, settings.gae_lambda
        )
        advantages = _standardised((returns - values[:-1]) * is_move)
        inputs, goes_on, penalties, actions, logits = map(torch.cat, zip(*seen, strict=True))
        log_probs = _of_action(_log_softmax(logits), actions)
        is_paid = (rewards > 0).astype(np.float32)
        rest = map(self.tensor, (is_move, is_paid, returns, advantages))
        return RolloutBuffer(
            first_memory[None], inputs, goes_on, penalties, actions, log_probs, *rest
        )

    def _fit(self, batch: RolloutBuffer) -> None:
        settings = self._settings
        logits, payoff_logits, values, _ = self.network(
            batch.inputs, batch.memory[0], batch.goes_on
        )
        log_probs = _log_softmax(logits + batch.penalties)
        ratios = (_of_action(log_probs, batch.actions) - batch.log_probs).exp()
        clipped = ratios.clamp(1 - settings.clip_range, 1 + settings.clip_range)
        gains = torch.minimum(ratios * batch.advantages, clipped * batch.advantages)
        entropies = -(log_probs.exp() * log_probs).sum(dim=-1)
        errors = (values - batch.returns).square()
        ent_coef = value_at(settings.ent_coef, self.progress)
        losses = settings.vf_coef * errors - gains - ent_coef * entropies
        if settings.payoff_coef:
            losses += settings.payoff_coef * binary_cross_entropy_with_logits(
                _of_action(payoff_logits, batch.actions), batch.is_paid, reduction="none"
            )
        self.descend((losses * batch.is_move).mean())


class GruPPOLearner(NetworkLearner[ActorCritic]):
    @staticmethod
    def check(config: Config) -> None:
        settings = Hyperparameters.read(config.hyperparameters)
        _require_enough_envs(settings, config.n_envs)
        inputs = spaces.flatdim(config.task.observation.space)
        network = partial(GruPPOLearner.new_network, config, config.task)
        moves = config.n_envs * (settings.n_steps + 1)
        require_room(
            "This config",
            training_needs(network, inputs, moves // settings.n_minibatches, "width and gru_size")
            | {"a rollout (n_steps and n_envs)": 2 * moves * inputs * FLOAT},
        )

    @staticmethod
    def new_network(config: Config, task: Task) -> ActorCritic:
        sizes = spaces.flatdim(task.observation.space), task.world.action_count
        return ActorCritic(*sizes, Hyperparameters.read(config.hyperparameters))

    @staticmethod
    def agent(config: Config, arrays: Arrays, task: Task) -> Agent:
        settings = Hyperparameters.read(config.hyperparameters)
        objective = {"gamma": settings.gamma, "reward": config.training_task.reward.name}
        network = GruPPOLearner.network_for(config, task, arrays)
        policy = GruPolicy if settings.gru_size else MlpPolicy
        unit = _return_size(config) / settings.reward_scale
        return Agent(config.name, policy(network, task, objective, unit), task)

    def new_trainer(self, envs: Envs, network: ActorCritic) -> GruPPO:
        config, settings = self.config, Hyperparameters.read(self.config.hyperparameters)
        rescale, size = needs_rescaling(config.task), _return_size(config)
        return GruPPO(envs, network, settings, config.steps, self.seed, rescale, size)


def _require_enough_envs(settings: Hyperparameters, n_envs: int) -> None:
    if settings.n_minibatches > n_envs:
        raise CylinderError(
            f"A minibatch is made of whole envs, so n_minibatches ({settings.n_minibatches}) "
            f"cannot be more than n_envs ({n_envs})."
        )


def _return_size(config: Config) -> float:
    """About how large returns get. They are divided by it, to keep the critic's output near 1."""
    task, gamma = config.training_task, Hyperparameters.read(config.hyperparameters).gamma
    return horizon(task, gamma) if task.reward.name == "moves" else 1


def _of_action(by_action: Tensor, actions: Tensor) -> Tensor:
    return by_action.gather(-1, actions)[..., 0]


def _standardised(numbers: Array) -> Array:
    return np.asarray((numbers - numbers.mean()) / (numbers.std() + 1e-8))


def _log_softmax(logits: Tensor) -> Tensor:
    """Over the last axis, which is too short for torch to be fast along it."""
    return logits.movedim(-1, 0).log_softmax(dim=0).movedim(0, -1)


class GruPolicy(Seeded):
    """Its state is the GRU's memory, with a row for each episode."""

    runs_users_code = False

    def __init__(
        self, network: ActorCritic, task: Task, objective: dict[str, Any], unit: float
    ) -> None:
        self._network, self._unit = network, unit
        self._inputs = Preprocessor(task.observation.space, needs_rescaling(task))
        self.env_options, self.objective = task.observation.options, objective

    def predict(
        self,
        observation: Array,
        state: Array | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, Array | None]:
        logits, _, state = self._forward(observation, state, episode_start)
        self._latest = probs = _probabilities(logits, action_masks)
        return probs.argmax(axis=-1) if deterministic else sample(probs, self.random), state

    def latest_probabilities(self) -> Array:
        """The action probabilities of the last call of `predict`."""
        return self._latest

    def estimates(
        self, observation: Array, state: Array | None = None, episode_start: Array | None = None
    ) -> tuple[Array, Array | None]:
        _, values, state = self._forward(observation, state, episode_start)
        return values * self._unit, state

    @torch.no_grad()
    def _forward(
        self, observation: Array, state: Array | None, begins: Array | None
    ) -> tuple[Array, Array, Array | None]:
        shape, size = self._inputs.batch_shape(observation), self._network.memory_size
        count = shape[0] if shape else 1
        memory = torch.zeros(count, size) if state is None else torch.tensor(state)
        goes_on = torch.ones(count)
        if begins is not None:
            goes_on -= torch.tensor(begins, dtype=torch.float32)
        parts = [
            self._network(rows[None], memory[part], goes_on[None, part])
            for part, rows in self._inputs.in_parts(observation)
        ]
        logits = torch.cat([part.logits[0] for part in parts])
        values = torch.cat([part.values[0] for part in parts])
        memory = torch.cat([part.memory for part in parts])
        return (
            logits.numpy().reshape(*shape, logits.shape[-1]),
            values.numpy().reshape(shape),
            memory.numpy() if size else None,
        )


class MlpPolicy(GruPolicy):
    """With no GRU, its action probabilities depend on the observation alone."""

    def action_probabilities(self, observation: Array, action_masks: Array | None = None) -> Array:
        return _probabilities(self._forward(observation, None, None)[0], action_masks)


def _probabilities(logits: Array, action_masks: Array | None) -> Array:
    logits = np.where(allowed(action_masks, logits.shape), logits, _MASKED)
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
