"""Finds the faults under whose target a critic's estimates agree with their next ones.

A critic that has finished learning equals its own target on average, however coarse it is. But one
that is still learning passes through many values, among them those that a fault would leave. So a
fault is suspected only if it also fits far better than every way in which a sound critic is off.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cylinder_agents.core.faults import FAULTS, Fault, Target
from cylinder_agents.core.task import Array

_BINS, _LEAST_BINS = 6, 3
_CLEARLY = 2.0  # times as well as the best innocent explanation
_TO_RESEMBLE, _TO_SUSPECT = 2.5, 8.0  # times as well as the sound target
_ALIKE = 1.5  # times the misfit of the best fault
_HANDICAP = 1.5  # for a fault that has a number to fit
_MATERIAL = 0.1  # of the largest reward, as the least misfit to accuse a critic of


@dataclass(frozen=True)
class Moves:
    """What a critic's targets are made of. Each array has an entry for each visited state."""

    weights: Array
    """They add up to 1."""
    estimates: Array
    rewards: Array
    next_estimates: Array
    """Where an ending is worth 0."""
    endings: Array
    timeouts: Array
    """The chance that a move from here is the last before the limit."""
    exploration: Array | None
    """What a random next action would add to the next estimate, if there are action values."""
    at_start: float
    discount: float
    largest_reward: float
    is_binned: bool = True

    @cached_property
    def _bins(self) -> Array:
        """States with like estimates, and apart from them those whose move ends the episode."""
        if not self.is_binned:
            return np.arange(len(self.weights))
        _, levels = np.unique(self.estimates, return_inverse=True)
        shares = np.bincount(levels, self.weights)
        ranks = ((shares.cumsum() - shares / 2) * _BINS).astype(np.int64)
        return np.asarray(2 * ranks[levels] + (self.endings > 0.5))

    @cached_property
    def _shares(self) -> Array:
        return np.bincount(self._bins, self.weights)

    @property
    def effective_bins(self) -> float:
        """Play that keeps to a state or two fills too few to tell one target from another."""
        return float(1 / np.square(self._shares).sum())

    def misfit(
        self, target: Array, free: Array | None = None, low: float = -np.inf, high: float = np.inf
    ) -> float:
        """How far the estimates are from a target, to which the best multiple of `free` is added.

        It is the root mean square over bins of states, in which a network's noise cancels.
        """
        errors = self._binned(self.estimates - target)
        if free is not None and (column := self._binned(free)) @ column > 0:
            errors = errors - np.clip(column @ errors / (column @ column), low, high) * column
        return float(np.linalg.norm(errors))

    def _binned(self, values: Array) -> Array:
        sums, shares = np.bincount(self._bins, self.weights * values), self._shares
        return np.asarray(sums[shares > 0] / np.sqrt(shares[shares > 0]))


class Fits(NamedTuple):
    suspects: list[str]
    resembles: list[str]
    """Those that fit, but no better than a sound critic that is still learning might."""


def fitting_faults(moves: Moves, may_accuse: bool) -> Fits:
    """Each list has the best fit first."""
    sound = min(_misfits(moves, Target()))
    misfits = {name: _misfit(moves, fault) for name, fault in FAULTS.items()}
    most = min(sound / _TO_RESEMBLE, _ALIKE * min(misfits.values()))
    fitting = sorted((name for name in misfits if misfits[name] < most), key=misfits.__getitem__)
    is_telling = sound > _MATERIAL * moves.largest_reward and moves.effective_bins >= _LEAST_BINS
    if not (fitting and may_accuse and is_telling):
        return Fits([], fitting)
    most = min(sound / _TO_SUSPECT, min(_innocent_misfits(moves)) / _CLEARLY)
    by_state = replace(moves, is_binned=False)  # a few bins can fit by chance
    suspects = [
        name
        for name in fitting
        if misfits[name] < most
        and _misfit(by_state, FAULTS[name]) < min(_innocent_misfits(by_state))
    ]
    return Fits(suspects, [] if suspects else fitting)


def _misfit(moves: Moves, fault: Fault) -> float:
    """That of its best form, but no less than rounding."""
    best = min(misfit for form in fault.forms for misfit in _misfits(moves, Target(**form)))
    return max(best, 1e-6 * moves.largest_reward)


def _misfits(moves: Moves, target: Target) -> Iterator[float]:
    goes_on = 1 - moves.endings
    later = {
        "learned": moves.next_estimates,
        "zero": 0 * goes_on,
        "mean": goes_on * (moves.weights @ moves.estimates),
    }[target.next_value]
    after_timeout = sum(
        later if source == "last observation" else goes_on * moves.at_start
        for source in target.after_timeout
    )
    later = later + moves.timeouts * (after_timeout - later)
    if "next episode" in target.after_ending:
        later = later + moves.endings * moves.at_start
    power = {"gamma": 1, "squared": 2, "none": 0}[target.discount]
    wanted = target.reward_sign * moves.rewards + moves.discount**power * later
    if "last observation" in target.after_ending:  # nothing trains its value, which may be anything
        yield _HANDICAP * moves.misfit(wanted, moves.endings)
    else:
        yield moves.misfit(wanted)
    if target.next_value == "mean":  # a broadcast in the loss averages the reward too
        yield moves.misfit(np.full_like(wanted, moves.weights @ wanted))


def _innocent_misfits(moves: Moves) -> Iterator[float]:
    rewards, goes_on = moves.rewards, 1 - moves.endings
    sound = rewards + moves.discount * moves.next_estimates
    level, ones = 1 - moves.discount * goes_on, np.ones_like(rewards)
    yield moves.misfit(0 * ones, ones)  # it has learned one number
    yield moves.misfit(rewards, goes_on)  # it has learned only the rewards
    yield moves.misfit(sound, goes_on)  # its target network lags
    yield moves.misfit(sound, level)  # every value is off by the same
    # Along a loop, the values that it began with agree with each other long before they fade.
    yield moves.misfit(sound, moves.next_estimates, 0, 1 - moves.discount)
    yield moves.misfit(sound, ones)  # a bonus is added to each reward, as for entropy
    yield moves.misfit(sound, rewards, low=-1)  # its rewards are scaled
    mean = moves.weights @ moves.estimates
    yield moves.misfit(sound, mean * level - rewards, 0, 1)  # its values lean towards their mean
    if moves.exploration is not None:  # it learns the value of play that explores, as SARSA does
        yield moves.misfit(sound, moves.discount * moves.exploration, 0, 1)
