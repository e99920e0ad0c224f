"""The one protocol that baselines, solvers, trained models and users' policies all follow."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any, Generic, Protocol, Self

import numpy as np
from typing_extensions import TypeVar

from cylinder_agents.core.task import Array, FiniteTask, Task
from cylinder_envs.core import rng
from cylinder_envs.support.errors import CylinderError, quoted

SEARCH = "search"
COUNTS_MOVES = MappingProxyType({"gamma": 1.0, "reward": "moves"})
"""The `objective` of a learner whose values are minus the moves to a win."""

TaskType = TypeVar("TaskType", bound=FiniteTask, default=Task, covariant=True)


class Policy(Protocol):
    """SB3's `predict`, over a batch of observations.

    All memory lives in `state`, so a policy that returns None for it has none. A policy may also:

    - have `env_options`, a dict that says how the env is to be observed;
    - take an `action_masks` keyword, and it is then given the masks;
    - have `action_probabilities(observation)`, if it has no memory, and its sampled play can then
      be scored exactly;
    - have `reseed(seed)`, so that its sampled play repeats;
    - have `estimates(observation, state, episode_start)`, which gives its values or action values
      and a state, and `objective`, a dict with the `gamma` and `reward` that they are for.

    Our own perfect players have `plan_in(problem, horizon)`, which gives their whole policy.
    """

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, Any]: ...


@dataclass(frozen=True)
class Agent(Generic[TaskType]):
    """A policy, with the env that gives the observations it expects."""

    name: str
    policy: Policy
    task: TaskType
    asked: TaskType | None = None
    """The env as the user asked for it, if the policy needs other observations than that gives."""
    search: Policy | None = None
    """A slower and stronger way to play with the same weights."""

    @property
    def options(self) -> dict[str, Any]:
        """The keywords for `gymnasium.make` under which `policy` plays."""
        return self.task.options

    @property
    def asked_task(self) -> TaskType:
        """A score is named and paid by this task. The policy plays in `task`."""
        return self.asked or self.task

    @property
    def seen_task(self) -> TaskType:
        """The task whose observations it goes by. One that plays in its own env has that env's."""
        return self.asked_task if self.inexact else self.task

    @property
    def sees_state(self) -> bool:
        """Whether it is shown what its game hides."""
        task = self.seen_task
        return isinstance(task, Task) and bool(task.observation.reveal)

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, Any]:
        """The policy's `predict`, which gets the masks only if it takes them."""
        answer: tuple[Array, Any] = with_masks(self.policy.predict)(
            action_masks,
            observation,
            state=state,
            episode_start=episode_start,
            deterministic=deterministic,
        )
        return answer

    @property
    def is_ours(self) -> bool:
        """Whether all its code is ours or SB3's, so that we know how it treats a batch."""
        return not getattr(self.policy, "runs_users_code", True)

    @property
    def inexact(self) -> str | None:
        """Why no score of it may be called exact, if its policy gives such a reason."""
        return getattr(self.policy, "inexact", None)

    @property
    def gives_probabilities(self) -> bool:
        names = "action_probabilities", "latest_probabilities"
        return any(hasattr(self.policy, name) for name in names)

    @property
    def cannot_sample(self) -> str | None:
        """Why it cannot be asked for sampled play, if its policy gives such a reason."""
        return getattr(self.policy, "cannot_sample", None)

    def samples(self, deterministic: bool) -> bool:
        """Whether it is known to sample when it is asked in this way."""
        return not deterministic or isinstance(self.policy, StochasticPolicy)

    def reseed(self, seed: int) -> None:
        """The policy gets a seed of its own, or its draws would go together with the starts."""
        getattr(self.policy, "reseed", lambda _seed: None)(rng.scramble(seed + 1) % 2**32)

    @property
    def searches(self) -> bool:
        return self.search is self.policy

    def searching(self) -> Self:
        if self.search is None:
            raise CylinderError(
                f"The agent {quoted(self.name)} cannot search. Only one from ValueLearning can."
            )
        return replace(self, name=f"{self.name}+{SEARCH}", policy=self.search)


def with_masks(method: Callable[..., Any]) -> Callable[..., Any]:
    """`method`, taking the action masks first and passing them on only if it asks for them."""
    if "action_masks" in inspect.signature(method).parameters:
        return lambda masks, *args, **kwargs: method(*args, action_masks=masks, **kwargs)
    return lambda _masks, *args, **kwargs: method(*args, **kwargs)


def beginnings(count: int, state: Any, episode_start: Array | None) -> Array:
    """Which episodes of a batch begin now. With no state, all do."""
    said = False if episode_start is None else np.asarray(episode_start, dtype=np.bool_)
    return np.asarray(np.full(count, state is None) | said)


def as_array(numbers: Any) -> Array:
    """An array, a tensor on any device, or a list of them. NumPy has no bfloat16."""
    if isinstance(numbers, list) and numbers and hasattr(numbers[0], "detach"):
        return np.stack([as_array(each) for each in numbers])
    is_short = _is_half_precision(getattr(numbers, "dtype", None))
    if hasattr(numbers, "detach"):
        numbers = (numbers.float() if is_short else numbers).detach().cpu()
    return np.asarray(numbers, np.float32 if is_short else None)


@cache  # NumPy takes long to spell a type
def _is_half_precision(dtype: Any) -> bool:
    return str(dtype).endswith("float16")


def sample(probabilities: Array, random: np.random.Generator) -> Array:
    """One action for each row of probabilities."""
    thresholds = probabilities.cumsum(axis=-1)
    drawn = random.random((*thresholds.shape[:-1], 1)) * thresholds[..., -1:]
    return np.asarray((thresholds <= drawn).sum(axis=-1))


class Seeded:
    """Samples with a generator of its own, so that scores repeat and global ones are left alone."""

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng()

    def reseed(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)


class RawPolicy(ABC):
    """Our own players: they read raw observations, one or a batch."""

    runs_users_code = False

    def __init__(self, task: FiniteTask) -> None:
        self._observation_space: Any = task.observation_space

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, Any]:
        space, array = self._observation_space, np.asarray(observation).astype(np.int64)
        low, high = (space.low, space.high) if space.shape else (0, space.n - 1)
        batch_shape = array.shape[: array.ndim - len(space.shape)]
        if batch_shape + space.shape != array.shape or (array < low).any() or (array > high).any():
            raise CylinderError(
                f"This agent observes {space}, not {quoted(observation)}. Make its env with "
                "**agent.options."
            )
        rows = array.reshape(-1, *space.shape or (1,))
        actions, state = self.act(rows, state, beginnings(len(rows), state, episode_start))
        return actions.reshape(batch_shape), state

    @abstractmethod
    def act(self, rows: Array, state: Any, begins: Array) -> tuple[Array, Any]: ...


class StochasticPolicy(RawPolicy, Seeded):
    """A policy without memory that samples even when it is asked not to."""

    def act(self, rows: Array, state: Any, begins: Array) -> tuple[Array, Any]:
        return sample(self.action_probabilities(rows), self.random), None

    @abstractmethod
    def action_probabilities(self, observation: Array) -> Array: ...


class PolicyWithMemory(RawPolicy):
    """A policy whose state is its last actions and one array of memories."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._sees_pressed = task.observation.shows_pressed

    def act(self, rows: Array, state: Any, begins: Array) -> tuple[Array, Any]:
        blank = np.zeros(len(rows), dtype=np.int64)
        last_actions, memory = state or (blank, blank)
        if self._sees_pressed:
            rows, last_actions = rows[:, :-1], np.maximum(rows[:, -1], 0)
        actions, memory = self.recall(rows, last_actions, memory, begins)
        return actions, (actions, memory)

    def overruled(self, state: Any, actions: Array) -> Any:
        """Its state once it learns that `actions` were played in place of its own."""
        return actions, state[1]

    @abstractmethod
    def recall(
        self, rows: Array, last_actions: Array, memory: Array, begins: Array
    ) -> tuple[Array, Array]:
        """The next actions and memories. Where an episode begins, the old ones mean nothing."""
