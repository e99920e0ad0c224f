"""A user's function, module or table, as a function from arrays to arrays.

It is tried on loading, to learn whether it takes arrays or tensors and what its answer means. If
that fails, the usual remedies are tried too, and the error shows those that work.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gymnasium import spaces

from cylinder_agents.core.batch_sizes import calls_jax, in_few_sizes
from cylinder_agents.core.policy import as_array
from cylinder_agents.core.task import Array, FiniteTask
from cylinder_agents.core.trial import some_observations
from cylinder_agents.players.answers import (
    MEANINGS,
    Meaning,
    are_probabilities,
    described,
    has_empty_memory,
)
from cylinder_agents.players.remedies import (
    Function,
    UnreadableError,
    advice,
    as_written,
    by_item,
    by_rows,
    by_submodule,
    lacks_forward,
    takes_masks,
    those_that_work,
)
from cylinder_agents.players.usercode import fault
from cylinder_envs.support.errors import CylinderError, quoted

_TRIED = 7  # few, since an answer may be dear, as from a language model


@dataclass(frozen=True)
class Network:
    label: str
    """What errors call it."""
    function: Function
    """Takes arrays, whatever the user's own takes."""
    takes_masks: bool
    uses_torch: bool
    meaning: Meaning
    actions: int
    is_paired: bool
    """Whether the user's own answers with an empty memory too."""
    uses_jax: bool = False
    is_table: bool = False

    def __call__(self, observation: Array, masks: Array | None) -> Array:
        if self.uses_jax:
            return in_few_sizes(self._ask, observation, masks)
        return self._ask(observation, masks)

    def _ask(self, observation: Array, masks: Array | None) -> Array:
        answer = self.function(observation, **{"action_masks": masks} if self.takes_masks else {})
        count = len(observation)
        if (array := self.meaning.read(answer, count, self.actions)) is None:
            raise CylinderError(_mismatch(self.label, [self.meaning], count, self.actions, answer))
        return array

    def written(self) -> tuple[str, str]:
        """The head of a lambda, and how that gets this network's numbers from the user's `f`."""
        head, call = as_written(self.takes_masks)
        return head, "f[x]" if self.is_table else call + "[0]" * self.is_paired

    def as_distribution(self) -> str:
        """A lambda that samples by the user's `f`, if that gives logits."""
        head, call = self.written()
        if self.uses_torch:
            return f"{head} torch.distributions.Categorical(logits=torch.as_tensor({call}))"
        return f"{head} types.SimpleNamespace(probs=scipy.special.softmax({call}, axis=1))"

    def advice_on_sampling(self) -> str:
        head, call = self.written()
        return (
            "Where f is what you gave, give a distribution"
            + ', with observation="index" in our games' * self.is_table
            + f":\n    {self.as_distribution()}  # if f gives logits"
            + f"\n    {head} types.SimpleNamespace(probs={call})  # if f gives probabilities"
        )


def load_network(name: str, given: Any, task: FiniteTask, keyword: str) -> Network:
    """`keyword` is the one that it was given with: agent, logits, q or v."""
    label = f"The agent {quoted(name)}" if keyword == "agent" else f"What was given as {keyword}"
    function = _looking_up(given, task) if is_table(given) else given
    observation, masks = some_observations(task, _TRIED)
    attempt = partial(_tried, label, MEANINGS[keyword], observation, masks)
    try:
        network, answer = attempt(function)
    except UnreadableError as error:
        message, answer = error.args
        remedies = [] if is_table(given) else [by_item(function, answer), *by_rows(function)]
        raise CylinderError(message + those_that_work(remedies, attempt)) from None
    except Exception as error:
        _explain(error, label, function, attempt)
        error.add_note(_what_it_was_given(label, observation, task))
        raise
    network = replace(network, is_table=is_table(given))
    if network.meaning is Meaning.LOGITS and are_probabilities(answer):
        head, call = network.written()
        line = "np.log(f)" if network.is_table else f"{head} types.SimpleNamespace(probs={call})"
        raise CylinderError(f"{label} gives probabilities, which are not logits.{advice([line])}")
    return network


def _explain(error: Exception, label: str, f: Function, attempt: Function) -> None:
    """Raises a clearer error than the network's own, if its cause can be told."""
    parts = those_that_work([by_submodule(f, attempt)], attempt)
    if lacks_forward(f):
        message = (
            "is a module with no forward. Give one of its parts or methods, or a function that "
            f"calls them. A diagnosis takes an actor as logits= and a critic as v=.{parts}"
        )
    elif lines := those_that_work(by_rows(f), attempt):
        message = f"must take a batch of observations, of any size. It failed with {fault(error)}."
        message += lines
    elif parts:
        message = f"cannot be called with observations. It failed with {fault(error)}.{parts}"
    else:
        return
    raise CylinderError(f"{label} {message}") from error


def _what_it_was_given(label: str, observation: Array, task: FiniteTask) -> str:
    note = (
        f"{label} was tried on batches of {len(observation)} observations and of one. Each "
        f"observation has the shape {observation.shape[1:]} and the type {observation.dtype}."
    )
    if isinstance(space := task.observation_space, spaces.Discrete):
        line = f"lambda x: f(torch.eye({space.n})[x])"
        return f"{note} If it is a module f of one-hot vectors, give this:\n    {line}"
    return note


def is_table(thing: Any) -> bool:
    return not callable(thing) and (hasattr(thing, "__array__") or isinstance(thing, list))


def _looking_up(given: Any, task: FiniteTask) -> Function:
    indices = spaces.flatdim(task.observation_space)
    try:
        table = as_array(given)
    except ValueError:
        raise CylinderError("The rows of a table must all be of one length.") from None
    if table.shape[:1] != (indices,):
        raise CylinderError(
            f"A table must have a row for each of the {indices:,} index observations of "
            f"{task.env} with these options, not the shape {table.shape}."
        )
    return lambda observation: table[observation]


def _tried(
    label: str, meanings: tuple[Meaning, ...], observation: Array, masks: Array, function: Function
) -> tuple[Network, Array]:
    """The function as a network, and its answer. It must answer one observation alone too."""
    (count, actions), masked = masks.shape, takes_masks(function)
    keywords = {"action_masks": masks} if masked else {}
    if "torch" in sys.modules:
        from cylinder_agents.learning.torch_module import on_arrays

        adapted, answer = on_arrays(function, observation, **keywords)
    else:
        adapted = function
        answer = function(observation.copy(), **{k: v.copy() for k, v in keywords.items()})
    for meaning in meanings:
        if (array := meaning.read(answer, count, actions)) is not None:
            uses_torch, is_paired = adapted is not function, has_empty_memory(answer)
            network = Network(label, adapted, masked, uses_torch, meaning, actions, is_paired)
            alone = partial(network, observation[:1].copy(), masks[:1].copy())
            return replace(network, uses_jax=calls_jax(alone)), array
    raise UnreadableError(_mismatch(label, meanings, count, actions, answer), answer)


def _mismatch(label: str, wanted: Sequence[Meaning], count: int, actions: int, answer: Any) -> str:
    words = ", or ".join(meaning.in_words(count, actions) for meaning in wanted)
    return f"{label} must answer a batch of {count} with {words}. It gave {described(answer)}."
