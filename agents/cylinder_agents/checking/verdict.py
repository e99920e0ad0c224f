"""From the evidence to a verdict. A fault is named only where nothing innocent explains it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations, product
from typing import Literal

import numpy as np

from cylinder_agents.checking.evidence import Evidence, Side
from cylinder_agents.checking.patterns import TRACES, Pattern, pattern
from cylinder_agents.checking.probes import Design
from cylinder_agents.core.faults import FAULTS, Target

Verdict = Literal["pass", "fault", "inconclusive"]

ENOUGH_STEPS = 25_000
"""For a small DQN or PPO."""

_PLAIN, _CLEAR, _FAINT = 0.9, 0.35, 0.1
"""Gaps between a probe's sides: one that nobody misses, one that most see, and nearly a tie."""
_DEAD_CRITIC = {"no-bootstrap", "flat-critic"}
"""A sound learner whose values never arrive makes the same choices, so these are never named."""
_LIKE_DEAD_CRITIC = _DEAD_CRITIC | {"timeout-as-ending"}
_LIKE_UNDERTRAINING = _LIKE_DEAD_CRITIC | {"discount-too-short"}
"""A sound learner makes the choices of these too, until it has learned its values."""
_LEAST_STEPS = 12_000
_LEAST_TRIES = 4

_TRAIN_LONGER = (
    f"Train for more steps. About {ENOUGH_STEPS:,} are enough if learning starts early, the "
    "learning rates are about 0.001, any target network lags by less than 500 steps, and "
    "it never quite stops exploring."
)
_SPEED_UP_VALUES = (
    "Let the critic learn at least as fast as the actor, update any target network at least every "
    "500 steps, and check again. If that is so already, look for the fault."
)
_EXPLORE_MORE = (
    "It settled on some wrong choices after hardly trying the right ones. Let it explore more, "
    "with a higher epsilon, entropy bonus or action noise."
)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    faults: tuple[str, ...] = ()
    reason: str = ""
    """Why it is inconclusive, and what to change."""
    resembles: tuple[str, ...] = ()
    """Faults that fit a long run, as very slow values would too."""


def judge(evidence: Evidence) -> Judgement:
    sides = sides_of(evidence)
    if "reversed" not in sides.values():
        if all(side == "sound" for probe, side in sides.items() if probe != "memory"):
            return Judgement("pass")
        if sides["reward"] == "sound":
            return _inconclusive("It has not yet learned every choice.", _TRAIN_LONGER)
        return _inconclusive(
            "It has not learned even to prefer the higher of two rewards.",
            _TRAIN_LONGER,
            "If that does not help, look for shapes that broadcast in the loss, as (N, 1) with "
            "(N,) does, and for an optimiser that does not reach the network.",
        )

    suspects = _suspects(evidence)
    if not suspects:
        return _inconclusive(
            "Some choices are wrong, but no fault's whole pattern fits them, as is usual halfway "
            "through learning.",
            _TRAIN_LONGER,
        )
    faults = tuple(dict.fromkeys(chain(*suspects)))
    if len(suspects) > 1 and not _DEAD_CRITIC.issuperset(faults):
        names = ", or ".join(" with ".join(each) for each in suspects)
        return _inconclusive(f"Its choices do not yet tell between {names}.", _TRAIN_LONGER)
    if excuse := _excuse(evidence, faults):
        return _inconclusive(excuse)
    doubted = [name for name in faults if name in _LIKE_DEAD_CRITIC]
    if doubted and not _critic_stops_at_timeouts(evidence):
        reason = (
            f"Either it has {' or '.join(doubted)}, or its values are learned too slowly to show "
            f"in this run. Its choices cannot tell which. {_SPEED_UP_VALUES}"
        )
        return Judgement("inconclusive", reason=reason, resembles=faults)
    return Judgement("fault", faults)


def sides_of(evidence: Evidence) -> dict[str, Side]:
    """Of each probe that applies to this learner."""
    probes = [probe.name for probe in evidence.design.probes]
    return {name: evidence.side(name) for name in probes if name != "mask" or evidence.has_masks()}


def untested(evidence: Evidence) -> dict[str, str]:
    """The faults that this run could not have shown, each with the reason."""
    found: dict[str, str] = {}
    design = evidence.design
    if "patience 0" not in design.states:
        why = f"a gamma of {design.gamma:g} is too near 1"
        found |= {"discount-too-short": why, "discount-too-long": why}
    if not evidence.has_masks():
        found["mask-ignored"] = "it did not keep to the action mask"
    if design.action == "box":
        found["mask-ignored"] = "a Box action has no mask"
    if not evidence.has_memory() and evidence.side("memory") != "reversed":
        found["memory-crosses-episodes"] = "it showed no memory"
    return found


def _inconclusive(*sentences: str) -> Judgement:
    return Judgement("inconclusive", reason=" ".join(sentences))


def _suspects(evidence: Evidence) -> list[tuple[str, ...]]:
    """The fault that fits best, or else the pair of faults. A close rival is given too."""
    sides, design = sides_of(evidence), evidence.design
    sound = pattern(design, Target(), 0)
    leans = {probe: np.clip(evidence.tally(probe, 1 / 2).lean, -4, 4) for probe in sides}
    wrong = {probe for probe, side in sides.items() if side == "reversed"}

    right = {probe for probe, side in sides.items() if side == "sound"}
    astray = {probe for probe in sides if evidence.tally(probe, 3 / 4).leans.min() < -2.5} - right

    def fits(gaps: Pattern) -> bool:
        """A slow learner may not have got to all that it should prefer, but must lean that way."""
        clear = {probe for probe in sides if gaps[probe] >= _CLEAR}
        not_shown = {probe for probe in sides if gaps[probe] <= -_CLEAR} - wrong
        return (
            all(gaps[probe] < min(_FAINT, sound[probe]) for probe in wrong)
            and not_shown.isdisjoint(right)
            and len(not_shown) <= len(wrong) // 10
            and right.issuperset(probe for probe in sides if gaps[probe] >= _PLAIN)
            and len(clear & right) >= len(clear) / 2
            and len(clear & astray) <= (len(wrong) > 2)
        )

    def agreement(gaps: Pattern) -> float:
        return float(sum(np.sign(gaps[probe]) * lean for probe, lean in leans.items()))

    # Each fault needs evidence of its own: a wrong choice that the other would not explain.
    ruled_out = _DEAD_CRITIC if evidence.has_live_critic() else set()
    explained = {
        name: {
            probe for gaps in _patterns(design, (name,)) for probe in wrong if gaps[probe] < -_FAINT
        }
        for name in FAULTS
        if name not in ruled_out
    }
    singles: list[tuple[str, ...]] = [(name,) for name in explained if explained[name]]
    pairs: list[tuple[str, ...]] = [
        (one, other)
        for one, other in combinations(explained, 2)
        if explained[one] - explained[other] and explained[other] - explained[one]
    ]
    for candidates in (singles, pairs):
        scores = {
            faults: max(map(agreement, fitting))
            for faults in candidates
            if (fitting := list(filter(fits, _patterns(design, faults))))
        }
        if scores:
            return [faults for faults in scores if scores[faults] > max(scores.values()) - 3]
    return []


def _patterns(design: Design, faults: tuple[str, ...]) -> Iterator[Pattern]:
    for forms in product(*(FAULTS[name].forms for name in faults)):
        changes = {field: value for form in forms for field, value in form.items()}
        if len(changes) == sum(map(len, forms)):  # or they contradict each other
            yield from (pattern(design, Target(**changes), trace) for trace in TRACES)


def _excuse(evidence: Evidence, faults: tuple[str, ...]) -> str | None:
    """How a sound learner may have come to make these choices, and what would rule that out."""
    sides = sides_of(evidence)
    wrong = [probe for probe, side in sides.items() if side == "reversed"]
    right = [probe for probe, side in sides.items() if side == "sound"]
    too_early = (
        f"So far its choices fit {' and '.join(faults)}, but so may those of a sound learner "
        "that is still learning."
    )

    # It may be stuck on a first impression, as it was until lately in other probes.
    if sum(evidence.tries(probe).mean() for probe in wrong) < _LEAST_TRIES:
        return _EXPLORE_MORE
    if sum((evidence.tally(probe, 1 / 2, 3 / 4).leans < -3).sum() for probe in right) > 1:
        return f"{too_early} {_TRAIN_LONGER}"
    # One that updates its weights after every step carries a trace of the last episode in them.
    if "memory" in wrong and (
        not evidence.has_memory() or evidence.tally("memory", 3 / 4).share > 0.3
    ):
        return f"{too_early} {_TRAIN_LONGER}"
    if _LIKE_UNDERTRAINING.isdisjoint(faults):
        return None

    # Its values may be on their way, or have come when it no longer explored.
    training = evidence.of_training()
    if training.steps < _LEAST_STEPS <= evidence.steps:
        return (
            f"{too_early} Only {training.steps:,} of its steps were in one run that still "
            f"explored, and {_LEAST_STEPS:,} are needed. Keep the same envs for the whole run, "
            "and let it explore to the end."
        )
    arrival = _values_arrive(training, faults, wrong) if training.steps >= _LEAST_STEPS else None
    if arrival is None:
        return f"{too_early} {_TRAIN_LONGER}"
    if sum(training.tries(probe, arrival).sum() for probe in wrong) < _LEAST_TRIES:
        return _EXPLORE_MORE
    return None


def _critic_stops_at_timeouts(evidence: Evidence) -> bool:
    """Whether it pays in the mirage and not in the hint, as no sound learner does."""
    mirage, hint = (evidence.tally(control, 1 / 2) for control in ("mirage", "hint"))
    return evidence.has_live_critic() and hint.lean < 2 and mirage.gain(hint) > 4


def _values_arrive(training: Evidence, faults: tuple[str, ...], wrong: list[str]) -> float | None:
    """The share of the run after which slow values no longer explain its choices, if any."""
    if any(training.side(probe) != "reversed" for probe in wrong):
        return None
    if "time-out" in wrong and training.tally("hint", 3 / 4).is_sound:
        return None  # the hint turns as soon as a little value comes through
    if "discount-too-short" in faults:
        # A discount shortens every wait, and has done so ever since values first arrived.
        if not {"patience", "long patience"}.issubset(wrong):
            return None
        controls = ["depth"] if "time-out" in wrong else ["depth", "time-out", "hint"]
        for end in (0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6):
            if all(training.tally(probe, 0, end).is_sound for probe in controls):
                return end
        return None
    return 0.1
