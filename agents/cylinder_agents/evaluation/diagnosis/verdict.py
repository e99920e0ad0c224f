"""Decides whether the policy, the critic or neither is at fault."""

import math
from dataclasses import replace
from typing import Literal, TypeVar

from cylinder_agents.evaluation.diagnosis.facts import Facts
from cylinder_agents.evaluation.scores import SAMPLED
from cylinder_agents.solvers.problem import OMNISCIENT

TOLERANCE = 0.05
"""Play within this share of perfect play is sound, and so is a critic as near to the truth."""

AnyFacts = TypeVar("AnyFacts", bound=Facts)


def judged(found: AnyFacts) -> AnyFacts:
    sides: dict[Literal["policy", "critic"], bool | None] = {"policy": _plays_soundly(found)}
    if found.critic:
        sides["critic"] = not found.suspects and _estimates_soundly(found)
    at_fault = [side for side, is_sound in sides.items() if is_sound is False]
    if found.suspects:
        return replace(found, verdict="suspect", at_fault=at_fault)
    if "critic" not in at_fault:
        found = replace(found, resembles=[])
    if all(sides.values()):
        return replace(found, verdict="sound", at_fault=at_fault)
    has_learned = at_fault and found.critic  # without a critic, nothing tells of its training
    return replace(
        found, verdict="undertrained" if has_learned else "inconclusive", at_fault=at_fault
    )


def _plays_soundly(found: Facts) -> bool | None:
    """None if a sample, an infinite value, or a bound in place of perfect play cannot tell."""
    name, cost, best = "gap", found.gap, found.optimal_value
    if found.wasted_moves is not None and found.optimal_moves is not None:
        name, cost, best = "wasted_moves", found.wasted_moves, found.optimal_moves
    if math.isinf(best):
        return None
    least, most = found.intervals.get(name, (cost, cost))
    if most <= TOLERANCE * abs(best):
        return True
    return False if least > TOLERANCE * abs(best) and found.reference != OMNISCIENT else None


def _estimates_soundly(found: Facts) -> bool | None:
    share, error = found.relative_error, found.visited.true_error
    assert share is not None
    assert error is not None
    if not (found.critic and found.critic.method == SAMPLED):
        return share <= TOLERANCE
    least, most = found.intervals["visited/true_error"]
    allowed = TOLERANCE * error / share if share else 0
    if found.critic_has_luck:  # luck leaves the error no lower bound, but a bias gives one
        expected, true = found.intervals["estimate"], found.intervals["true_value"]
        least = max(expected[0] - true[1], true[0] - expected[1])
    return True if most <= allowed else False if least > allowed else None
