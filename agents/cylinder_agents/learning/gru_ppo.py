"""PPO with action masks and, unless `gru_size` is 0, a GRU as its memory.

A minibatch is the whole rollout of some of the envs, replayed from the memory that they began with.
Where an episode begins, the memory is multiplied by zero, so that nothing is cut up or padded.
"""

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
from cylinder_agents.learning.footprint import FLOAT, dense_layers, network_needs
from cylinder_agents.learning.learner import Checkpoints
from cylinder_agents.learning.network_learner import (
    CommonSettings,
    Inputs,
    Linear,
    NetworkLearner,
    allowed,
    horizon,
    lambda_returns,
)
from cylinder_agents.learning.run import Arrays
from cylinder_agents.support.settings import Whole
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.memory import require_room

_MASKED = -1e9  # as a logit. Minus infinity would make the entropy NaN
_LONGEST_KEPT = 4.0  # as the update gate's bias: at first, the slowest unit fades over 55 moves


class Hyperparameters(CommonSettings):
    width: Count = 64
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
    """Of the loss for foreseeing which moves are paid, which gives the memory work to do."""
    reward_scale: Positive = 1.0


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
    """By step and env, but for `memory`, which is that after the last step."""

    logits: Tensor
    payoff_logits: Tensor
    values: Tensor
    memory: Tensor


class ActorCritic(nn.Module):
    def __init__(self, task: Task, settings: Hyperparameters) -> None:
        super().__init__()
        width, self.memory_size = settings.width, settings.gru_size
        self.encoder = Linear(spaces.flatdim(task.observation.space), width)
        self.gru = Gru(width, self.memory_size) if self.memory_size else None
        self.hidden = Linear(width + self.memory_size, width)
        self.output = nn.Linear(width, 2 * task.world.action_count + 1)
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


class Rollout(NamedTuple):
    """Each has the axes step and env first. `memory` has just one step, the first."""

    memory: Tensor
    inputs: Tensor
    goes_on: Tensor
    penalties: Tensor
    actions: Tensor
    log_chances: Tensor
    is_move: Tensor
    is_paid: Tensor
    returns: Tensor
    advantages: Tensor


class GruPPOLearner(NetworkLearner[ActorCritic]):
    def __init__(self, config: Config, steps: int, arrays: Arrays | None) -> None:
        self._settings = settings = Hyperparameters.read(config.hyperparameters)
        super().__init__(config, steps, arrays, settings)
        self._envs = config.training_task.vector_env(config.n_envs, copy=False)
        self._observations, self._info = self._envs.reset(seed=self.seed)
        self._begins, self._ended = np.ones(config.n_envs, bool), np.zeros(config.n_envs, bool)
        self._memory = self.tensor(np.zeros((config.n_envs, settings.gru_size))).to(self.precision)

    @staticmethod
    def check(config: Config) -> None:
        settings = Hyperparameters.read(config.hyperparameters)
        if settings.n_minibatches > config.n_envs:
            raise CylinderError(
                f"A minibatch is made of whole envs, so n_minibatches ({settings.n_minibatches}) "
                f"cannot be more than n_envs ({config.n_envs})."
            )
        inputs, gates = spaces.flatdim(config.task.observation.space), 3 * settings.gru_size
        layers = dense_layers([inputs, settings.width, gates, gates, settings.width])
        moves = config.n_envs * (settings.n_steps + 1)
        require_room(
            "This config",
            network_needs(layers, moves // settings.n_minibatches, sized_by="width and gru_size")
            | {"a rollout (n_steps and n_envs)": 2 * moves * inputs * FLOAT},
        )

    @staticmethod
    def new_network(config: Config, task: Task) -> ActorCritic:
        return ActorCritic(task, Hyperparameters.read(config.hyperparameters))

    @staticmethod
    def agent(config: Config, arrays: Arrays, task: Task) -> Agent:
        settings = Hyperparameters.read(config.hyperparameters)
        objective = {"gamma": settings.gamma, "reward": config.training_task.reward.name}
        network = GruPPOLearner.network_for(config, task, arrays)
        player = Player if settings.gru_size else MemorylessPlayer
        return Agent(config.name, player(network, task, objective, _unit(config)), task)

    def learn(self, checkpoints: Checkpoints) -> None:
        while self.steps < self.config.steps:
            checkpoints.offer(self)
            rollout = self._collect()
            for _ in range(self._settings.n_epochs):
                order = self.tensor(self.random.permutation(self.config.n_envs))
                for envs in order.tensor_split(self._settings.n_minibatches):
                    self._update(Rollout(*(part.index_select(1, envs) for part in rollout)))
        checkpoints.take(self)

    @torch.no_grad()
    def _collect(self) -> Rollout:
        settings, first_memory, seen = self._settings, self._memory, []
        shape = settings.n_steps, self.config.n_envs
        values = np.empty((shape[0] + 1, shape[1]), np.float32)
        rewards, (won, ended, is_move) = (
            np.empty(shape, np.float32),
            np.empty((3, *shape), np.bool_),
        )
        # The largest of the logits plus Gumbel noise is a draw from their softmax.
        uniform = self.random.random((*shape, self.config.task.world.action_count), np.float32)
        noise = -self.tensor(uniform).clamp_(min=1e-12).log_().neg_().log_()
        for step in range(settings.n_steps + 1):
            inputs = self.inputs(self._observations)[None]
            goes_on = self.tensor(~self._begins[None]).to(self.precision)
            logits, _, estimates, memory = self.network(inputs, self._memory, goes_on)
            values[step] = estimates[0].numpy(force=True)
            if step == settings.n_steps:  # that pass was only for the last values
                break
            penalties = self.tensor((self._info["action_mask"] == 0) * np.float32(_MASKED))
            logits = logits + penalties
            actions = (logits + noise[step]).argmax(dim=-1)
            seen.append((inputs, goes_on, penalties[None], actions[..., None], logits))

            answer = self._envs.step(actions[0].numpy(force=True))
            self._observations, rewards[step], won[step], timed_out, self._info = answer
            # The step after an ending is no move: it only deals the next start.
            self._memory, self._begins = memory, self._ended
            ended[step] = self._ended = won[step] | timed_out
            is_move[step] = ~self._begins
        self.steps += int(np.count_nonzero(is_move))

        rewards /= _unit(self.config)
        returns = lambda_returns(
            rewards, values[1:], won, ended, settings.gamma, settings.gae_lambda
        )
        advantages = _standardised((returns - values[:-1]) * is_move)
        inputs, goes_on, penalties, actions, logits = map(torch.cat, zip(*seen, strict=True))
        log_chances = _of_action(_log_softmax(logits), actions)
        is_paid = (rewards > 0).astype(np.float32)
        rest = map(self.tensor, (is_move, is_paid, returns, advantages))
        return Rollout(first_memory[None], inputs, goes_on, penalties, actions, log_chances, *rest)

    def _update(self, batch: Rollout) -> None:
        settings = self._settings
        logits, payoff_logits, values, _ = self.network(
            batch.inputs, batch.memory[0], batch.goes_on
        )
        log_chances = _log_softmax(logits + batch.penalties)
        ratios = (_of_action(log_chances, batch.actions) - batch.log_chances).exp()
        clipped = ratios.clamp(1 - settings.clip_range, 1 + settings.clip_range)
        gains = torch.minimum(ratios * batch.advantages, clipped * batch.advantages)
        entropies = -(log_chances.exp() * log_chances).sum(dim=-1)
        errors = (values - batch.returns).square()
        ent_coef = value_at(settings.ent_coef, self.progress)
        losses = settings.vf_coef * errors - gains - ent_coef * entropies
        if settings.payoff_coef:
            losses += settings.payoff_coef * binary_cross_entropy_with_logits(
                _of_action(payoff_logits, batch.actions), batch.is_paid, reduction="none"
            )
        self.descend((losses * batch.is_move).mean())


def _unit(config: Config) -> float:
    """What the value counts in, so that the network's output stays near 1."""
    task, settings = config.training_task, Hyperparameters.read(config.hyperparameters)
    largest = horizon(task, settings.gamma) if task.reward.name == "moves" else 1
    return largest / settings.reward_scale


def _of_action(by_key: Tensor, actions: Tensor) -> Tensor:
    return by_key.gather(-1, actions)[..., 0]


def _standardised(numbers: Array) -> Array:
    return np.asarray((numbers - numbers.mean()) / (numbers.std() + 1e-8))


def _log_softmax(logits: Tensor) -> Tensor:
    """Over the last axis, which is too short for torch to be fast along it."""
    return logits.movedim(-1, 0).log_softmax(dim=0).movedim(0, -1)


class Player(Seeded):
    """Its state is the GRU's memory, with a row for each episode."""

    runs_users_code = False

    def __init__(
        self, network: ActorCritic, task: Task, objective: dict[str, Any], unit: float
    ) -> None:
        self._network, self._inputs, self._unit = network, Inputs(task), unit
        self.env_options, self.objective = task.observation.options, objective

    def predict(
        self,
        observation: Array,
        state: Array | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, Array | None]:
        logits, _, state = self._think(observation, state, episode_start)
        self._latest = chances = _chances(logits, action_masks)
        return chances.argmax(axis=-1) if deterministic else sample(chances, self.random), state

    def latest_probabilities(self) -> Array:
        """What the last batch's actions were drawn from, given its memories."""
        return self._latest

    def estimates(
        self, observation: Array, state: Array | None = None, episode_start: Array | None = None
    ) -> tuple[Array, Array | None]:
        _, values, state = self._think(observation, state, episode_start)
        return values * self._unit, state

    @torch.no_grad()
    def _think(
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


class MemorylessPlayer(Player):
    def action_probabilities(self, observation: Array, action_masks: Array | None = None) -> Array:
        return _chances(self._think(observation, None, None)[0], action_masks)


def _chances(logits: Array, action_masks: Array | None) -> Array:
    logits = np.where(allowed(action_masks, logits.shape), logits, _MASKED)
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
