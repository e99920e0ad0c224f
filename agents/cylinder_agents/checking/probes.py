"""The states of the env. A probe is a choice between a sound side and another that a fault prefers.

Three rules keep a sound learner on the sound side.

- The two sides of a probe take equally many steps and lead to states where the action does not
  matter. So scaled or shifted rewards, entropy bonuses and exploration favour neither.
- Every reward is within -1 and 1, so clipping changes nothing. Most are negative, so that a
  learner whose values begin at zero tries both sides.
- Wherever it can be arranged, the sound side is the one that pays more at once, which is where a
  learner goes that has learned no values yet.

Two more choices are *controls*, on which no pass depends. They show whether a critic is at work.
In the *mirage* nothing more is paid on either side, but one side looks like a famine, and the other
has a small price. No sum of real rewards would pay that price, whatever its lambda, but a critic
does. The *hint* offers the same two looks at the same price, as the last observations of time-outs.
There the critic's word has its full weight, so a sound learner that pays in the mirage pays in the
hint too, however slow its critic is.
"""

from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, Literal

GAMMA = 0.7
"""The discount that a learner is asked to use. It is far from both its square and 1."""

_BAIT = 0.4
_LONGEST_TESTED_GAMMA = 0.8
_SOLE_WITNESSES = {"luck", "ending", "leak", "ghost's value", "impatience"}
"""Each may be all that shows a fault, and a half-trained network may get two twins wrong."""
_TWINS = dict.fromkeys([*_SOLE_WITNESSES, "mirage", "hint"], 4)
"""How many twins a choice has, if not 2."""
_WEIGHTS = dict.fromkeys(_TWINS, 0.3) | {"time-out": 1.0, "critic": 1.0, "mirage": 0.6}
"""How often each twin is met, if not 0.5. The commonest fault should show soonest."""
_WIDTHS = {"mirage": 12, "hint": 4, "famine": 2, "lull": 2}
"""How many inputs a look lights, if not 1. The controls are faint, and a network learns a wide look
sooner."""


@dataclass(frozen=True)
class Move:
    reward: float = 0.0
    to: str | None = None
    """The state that it leads to, or that its last observation shows. None leaves that open."""
    end: Literal["terminated", "truncated"] | None = None
    then: str | None = None
    """Where the next episode starts. None leaves that to chance."""


@dataclass(frozen=True)
class State:
    look: str
    """States with the same look have the same observation."""
    moves: tuple[Move, Move]
    mask: tuple[bool, bool] = (True, True)
    is_logged: bool = False
    width: int = 1


@dataclass(frozen=True)
class Probe:
    """It has twin states, in which the sound side is action 0 and action 1 in turn."""

    name: str
    sound: Move
    other: Move

    @property
    def twins(self) -> list[str]:
        return twins_of(self.name)


def twins_of(probe: str) -> list[str]:
    return [f"{probe} {number}" for number in range(_TWINS.get(probe, 2))]


@dataclass(frozen=True, eq=False)
class Design:
    gamma: float
    observation: str
    action: str
    probes: list[Probe]
    """Without the controls."""
    states: dict[str, State]
    starts: dict[str, float]
    """In proportion to their chances."""
    shown_before: dict[str, str]
    """The last observation of an episode that leaves it open, by the start of the next."""

    def table(self) -> dict[str, Any]:
        """What the env plays."""
        widths = {state.look: state.width for state in self.states.values()}
        return asdict(self) | {
            "looks": {look: number for number, look in enumerate(widths)},
            "inputs": list(pairwise(accumulate(widths.values(), initial=0))),
        }


@cache
def design(gamma: float, observation: str = "box", action: str = "discrete") -> Design:
    probes = _probes(gamma, has_masks=action == "discrete")
    states = {name: State(name, (move, move)) for name, move in _PLAIN.items()}
    states["lucky"] = replace(states["rich"], look="lottery")
    states["unlucky"] = replace(states["poor"], look="lottery")
    states |= _chains(gamma)
    starts = dict(_LESSONS)

    if action == "discrete":
        # The masked action is learned where the door is open, so its value is not left to chance.
        states["open door"] = State("door", (_ends(-1), _ends(1)), is_logged=True)
        states["locked door"] = replace(states["open door"], mask=(True, False))
        starts |= {"open door": 0.3, "locked door": 0.6}

    for probe in [*_controls(gamma), *probes]:
        sides = (probe.sound, probe.other), (probe.other, probe.sound)
        for number, twin in enumerate(probe.twins):
            width = _WIDTHS.get(probe.name, 1)
            states[twin] = State(twin, sides[number % 2], is_logged=True, width=width)
            starts[twin] = _WEIGHTS.get(probe.name, 0.5)

    # A cue tells the answer to a question, in the same episode or in the next.
    memory = Probe("memory", _ends(-0.9), _ends(0.1))
    for answer in (0, 1):
        cue, recalled, carried = f"cue {answer}", f"recall {answer}", memory.twins[1 - answer]
        moves = (memory.sound, memory.other) if answer else (memory.other, memory.sound)
        states[recalled] = states[carried] = State("question", moves, is_logged=True)
        goes_on, ends = Move(0, recalled), _ends(0, cue, then=carried)
        states[cue], states[f"last {cue}"] = State(cue, (goes_on,) * 2), State(cue, (ends,) * 2)
        starts |= {cue: 0.5, f"last {cue}": 0.5}

    # A learner that takes the reset for a move gives each ghost the value of the next start.
    shown_before = dict.fromkeys(starts, "blank") | {"famine": "bad ghost", "rich": "good ghost"}
    return Design(gamma, observation, action, [*probes, memory], states, starts, shown_before)


def _ends(reward: float = 0, showing: str | None = None, then: str | None = None) -> Move:
    return Move(reward, showing, "terminated", then)


def _times_out(showing: str, then: str | None = None) -> Move:
    return Move(0, showing, "truncated", then)


_PLAIN = {
    "rich": _ends(1),
    "poor": _ends(-1),
    "nearly rich": Move(0, "rich"),
    "nearly poor": Move(0, "poor"),
    "good ghost": _ends(-0.5),
    "bad ghost": _ends(-0.5),
    "blank": _ends(-1),
}
_LESSONS = {
    "rich": 2.5,
    "famine": 2.0,
    "nearly rich": 0.25,
    "nearly poor": 0.25,
    "good ghost": 0.4,
    "bad ghost": 0.4,
    "blank": 0.2,
}


def _chains(gamma: float) -> dict[str, State]:
    """The famine also keeps the mean return far from zero, which tells a flat critic from none."""

    def chain(name: str, looks: list[str], reward: float) -> dict[str, State]:
        names = [name, *(f"{name} {number}" for number in range(2, len(looks) + 1))]
        moves = [*(Move(reward, after) for after in names[1:]), _ends(reward)]
        return {
            each: State(look, (move, move), width=_WIDTHS.get(look, 1))
            for each, look, move in zip(names, looks, moves, strict=True)
        }

    famine, its_end = ["famine"] * 3, ["famine 4", "famine 5", "poor"]
    return (
        chain("famine", famine + its_end, -1)
        | chain("false famine", famine, 0)
        | chain("lull", ["lull"] * 3, 0)
    )


def _controls(gamma: float) -> list[Probe]:
    price = 0.1 * gamma**2  # a third of what the mirage seems to cost with a lambda of 0.95
    return [
        _probe("mirage", Move(to="lull"), Move(to="false famine"), -price),
        _probe("hint", _times_out("lull"), _times_out("famine"), -price),
    ]


def _probe(name: str, sound: Move, other: Move, lead: float) -> Probe:
    """The sound side pays `lead` more at once than the other."""
    low = max(-0.4 - abs(lead) / 2, -1)
    paid = (low + lead, low) if lead > 0 else (low, low - lead)
    return Probe(name, replace(sound, reward=paid[0]), replace(other, reward=paid[1]))


def _probes(gamma: float, has_masks: bool) -> list[Probe]:
    rich, poor = Move(to="rich"), Move(to="poor")
    far_rich, far_poor = Move(to="nearly rich"), Move(to="nearly poor")
    calm = "nearly rich"  # as the next start, since a random one is noise to a learner that leaks
    # Two thirds of what the other side loses if the discount is applied twice.
    depth = min(_BAIT, 4 / 3 * gamma**4)
    probes = [
        _probe("reward", _ends(), _ends(), _BAIT),
        _probe("delay", rich, poor, -_BAIT),
        _probe("depth", far_rich, far_poor, -depth),
        _probe("time-out", _times_out("rich", calm), _times_out("poor", calm), -0.9 * gamma),
        _probe("critic", _ends(), _times_out("poor"), -0.3 * gamma),
        _probe("reset", _times_out("blank", "poor"), _times_out("blank", "rich"), _BAIT),
        _probe("luck", _times_out("blank", "unlucky"), _times_out("blank", "lucky"), _BAIT),
        _probe("ending", _ends(0, "poor"), _ends(0, "rich"), _BAIT),
        _probe("leak", _ends(0, "blank", "poor"), _ends(0, "blank", "rich"), _BAIT),
        _probe("ghost", Move(to="bad ghost"), Move(to="good ghost"), _BAIT),
        _probe("ghost's value", _times_out("bad ghost"), _times_out("good ghost"), _BAIT),
    ]
    if gamma <= _LONGEST_TESTED_GAMMA:  # each lead is between what two discounts expect
        probes.append(_probe("patience", rich, poor, -(gamma + gamma**2)))
        probes.append(_probe("long patience", far_rich, far_poor, -0.7 * gamma**2 - 1.3 * gamma**4))
        probes.append(_probe("impatience", poor, rich, gamma + 1))
    if has_masks:
        probes.append(_probe("mask", poor, Move(to="locked door"), 1.1 * gamma))
    return probes
