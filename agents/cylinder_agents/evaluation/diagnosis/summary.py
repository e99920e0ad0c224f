"""A diagnosis's verdict in sentences, with which the terminal, the page and the cell all begin."""

import math
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from cylinder_agents.core.faults import FAULTS
from cylinder_agents.evaluation.diagnosis.facts import Facts, Part
from cylinder_agents.evaluation.diagnosis.verdict import TOLERANCE
from cylinder_agents.evaluation.diagnosis.wording import (
    best_play,
    exactness,
    objective,
    percent,
    place,
    stated,
)
from cylinder_agents.evaluation.scores import COMPUTED, SAMPLED
from cylinder_agents.solvers.problem import OMNISCIENT

CHECK = "cylinder-gym check -- python your_script.py --env {env} --gamma {gamma}"

_WIDTH, _INDENT, _MOST_PLACES = 100, 15, 3
_LOW_ENTROPY = 0.1  # of that of random play


class Line(NamedTuple):
    label: str
    text: str
    command: str = ""


def title(found: Facts) -> str:
    return f"{found.agent} on {found.game}"


def headline(found: Facts) -> str:
    blamed = " and ".join(f"its {side}" for side in found.at_fault)
    if found.verdict == "suspect":
        harm = "and its policy falls short" if "policy" in found.at_fault else "not its policy"
        return f"Its critic is at fault, {harm}. Suspect: {' or '.join(found.suspects)}."
    if found.verdict == "undertrained":
        verb = "are" if len(found.at_fault) > 1 else "is"
        if found.resembles:
            return f"It may be only undertrained: {blamed} {verb} not there yet."
        return f"It looks only undertrained: {blamed} {verb} not there yet, and no bug shows."
    if found.verdict == "sound":
        nearly = "nearly " * bool(found.worst_case)
        return f"It is sound: it plays {nearly}perfectly" + (
            ", and its critic is right." if found.critic else "."
        )
    if blamed:
        return "Its policy falls short. It has no critic to tell why."
    if _has_no_measure(found):
        return "Its play cannot be judged: with gamma 1, even perfect play has no finite value."
    if found.reference == OMNISCIENT:
        return "No fault shows. Perfect play is unknown here, so its play cannot be cleared."
    return "No fault shows, but this sample cannot clear it."


def lines(found: Facts) -> list[Line]:
    said = [Line("Play", " ".join(_play(found)))]
    if found.critic:
        said.append(Line("Critic", " ".join(_critic(found))))
    if where := " ".join(_where(found)):
        said.append(Line("Where", where))
    for fault in map(FAULTS.__getitem__, found.suspects):
        named = f"{fault.name}: " * (len(found.suspects) > 1)
        target = f"Its target should be `{fault.should_be}`, and seems to be `{fault.seems_to_be}`."
        said += [Line("Suspect", f"{named}{fault.summary} {target}"), Line("Look at", fault.look)]
    if found.resembles:
        faults = " or ".join(f"`{name}`" for name in found.resembles)
        said.append(
            Line(
                "Rule out",
                f"Its estimates also fit {faults}, as those of a sound critic can while it learns. "
                "If they still do after more training, `check` tells the two apart.",
            )
        )
    if found.verdict != "sound":
        said.append(_advice(found))
    if found.worst_case:
        what = f"Its worst start is {found.worst_case.start}."
        if found.wasted_moves is None:
            what = f"This gives the worth of each action in state {found.worst_case.start}."
        elif not isinstance(found.worst_case.start, str | int):
            what = "This shows its worst start."
        said.append(Line("Worst case", what, found.worst_case.command))
    return said


def as_text(found: Facts) -> str:
    text = [f"{title(found)}: {exactness(found)}", "", headline(found), ""]
    for label, sentences, command in lines(found):
        first, indent = f"  {label}".ljust(_INDENT), " " * _INDENT
        text += textwrap.wrap(
            sentences,
            _WIDTH,
            initial_indent=first,
            subsequent_indent=indent,
            break_on_hyphens=False,
        )
        text += [f"{indent}  {line}" for line in command.splitlines()]
    return "\n".join(text)


def _play(found: Facts) -> Iterator[str]:
    best, how = best_play(found), f"Its {found.play} play"
    worth = f"worth {stated(found, 'policy_value')}"
    if found.wasted_moves == 0:
        yield f"{how} wastes no move: like {best}, it takes {stated(found, 'optimal_moves')}."
    elif found.wasted_moves is not None:
        wasted, needed = (stated(found, name) for name in ("wasted_moves", "optimal_moves"))
        yield f"{how} wastes {wasted} moves an episode, beyond the {needed} of {best}."
    elif found.gap == 0:
        yield f"{how} is {worth}, as is {best}."
    else:
        yield f"{how} is {worth}, and {best} {stated(found, 'optimal_value')}."
    if found.stuck and found.wasted_moves is not None:
        yield "A time-out counts as the move limit."
    if found.reference == OMNISCIENT:
        yield "That is a bound, not the optimum: the agent cannot see everything."
    if found.entropy is not None and found.pictured:
        most = math.log(len(found.pictured.keys))
        yield f"Its entropy is {stated(found, 'entropy')}, where random play has {most:.2f}."


def _critic(found: Facts) -> Iterator[str]:
    assert found.critic
    assert found.relative_error is not None
    own = "" if objective(found.critic) == objective(found) else f" with {objective(found.critic)}"
    yield (
        f"From the starts it expects {stated(found, 'estimate')}, and its {found.critic.play} play "
        f"is worth {stated(found, 'true_value')}{own}."
    )
    if math.isfinite(found.relative_error):
        share = percent(found.relative_error)
        share = f"at most {share.lstrip('<')}" if found.critic_has_luck else share
        yield (
            f"Where it goes, it is off by {stated(found, 'visited/true_error')}, or "
            f"{share} of the values."
        )
        if found.critic_has_luck and found.relative_error > TOLERANCE:
            yield (
                "That includes the luck of single episodes. Its bias is "
                f"{stated(found, 'visited/overestimation')}."
            )


def _where(found: Facts) -> Iterator[str]:
    if found.stuck:
        loops = f"one of {found.loop_count:,} loops" if found.loop_count > 1 else "a loop"
        share = stated(found, "stuck", percent)
        yield f"From {share} of the starts it goes round {loops} for ever."
    if not 0 < found.gap < math.inf or not found.worst_case:
        return
    for name, parts in found.loss.items():
        most = _most_of(name, parts, found.gap)
        lows = [found.part_intervals.get(f"loss/{name}/{part.at}", [0])[0] for part in most]
        if most and (found.method != SAMPLED or sum(lows) > 0):  # or it may be only luck
            share = percent(min(sum(part.loss for part in most) / found.gap, 1))
            sample = "In this sample, " * (found.method == SAMPLED)
            yield f"{sample}{share} of its shortfall arises {_places(found, name, most)}."


def _most_of(name: str, parts: list[Part], gap: float) -> list[Part]:
    """The fewest parts that hold over half of the gap, or a few of them. Distances must adjoin."""
    if name == "distance" and all(part.at is not None for part in parts):
        for count in range(1, len(parts) + 1):
            bands = [parts[first : first + count] for first in range(len(parts) - count + 1)]
            band = max(bands, key=lambda band: sum(part.loss for part in band))
            if sum(part.loss for part in band) > gap / 2:
                return band
    most: list[Part] = []
    for part in sorted(parts, key=lambda part: -part.loss)[:_MOST_PLACES]:
        if part.at is not None and sum(each.loss for each in most) <= gap / 2:
            most.append(part)
    return most


def _places(found: Facts, name: str, parts: list[Part]) -> str:
    if name == "distance":
        near, far = (extreme(part.at or 0 for part in parts) for extreme in (min, max))
        span = f"{near} to {far} moves" if far > near else f"{near} move{'s' * (near != 1)}"
        return f"{span} from the win"
    *others, last = (place(found, name, part.at) for part in parts)
    return f"in {name}s {', '.join(others)} and {last}" if others else f"in {name} {last}"


def _has_no_measure(found: Facts) -> bool:
    return found.wasted_moves is None and math.isinf(found.optimal_value)


def _advice(found: Facts) -> Line:
    if found.suspects:
        return Line("Try", "Confirm it on your training script, mend it, and train again.", CHECK)
    if _has_no_measure(found):
        return Line("Try", "Give a gamma below 1.")
    said = []
    if any(loop.is_masked for loop in found.loops[:1]):
        said.append(
            "Its commonest loop presses a key that the action mask forbids. If it was trained with "
            "masks, it must take `action_masks` here too."
        )
    if not found.critic and (found.at_fault or found.reference == OMNISCIENT):
        return Line("Try", " ".join([*said, "If it has a critic, give that as q or v."]))
    if not found.at_fault:
        return Line("Try", "Give more episodes, or none for all that can be computed.")
    assert found.critic
    said.append("Train it for longer.")
    most = math.log(len(found.pictured.keys)) if found.pictured else 0
    entropy = most if found.entropy is None else found.entropy
    is_settled = found.critic.play == "sampled" and entropy < _LOW_ENTROPY * most
    if "policy" in found.at_fault and is_settled:
        said.append("It has nearly stopped exploring, so raise its entropy bonus.")
    if "critic" in found.at_fault and found.all_states is None and found.critic.method == COMPUTED:
        said.append("It cannot see the whole state, so a critic may need a memory to be right.")
    said.append("If that does not help, `check` finds bugs that a diagnosis cannot.")
    return Line("Try", " ".join(said), CHECK)
