"""What `check` gives: the verdict, the evidence, and both as a report to read."""

import textwrap
from dataclasses import dataclass

from cylinder_agents.checking.evidence import Evidence, Side
from cylinder_agents.checking.verdict import Judgement, Verdict, sides_of, untested
from cylinder_agents.core.faults import FAULTS

_CHOICES = {
    "reward": "the higher of two rewards",
    "delay": "less now, for much more a step later",
    "depth": "less now, for much more two steps later",
    "time-out": "less now, to time out in a much better state",
    "critic": "less now, to end and not to time out in a bad state",
    "reset": "more now, whatever start follows the time-out",
    "luck": "more now, whatever luck follows the time-out",
    "ending": "more now, however good the last observation looks",
    "leak": "more now, whatever start follows the ending",
    "ghost": "more now, whatever start follows the next state elsewhere",
    "ghost's value": "more now, whatever start follows its last state elsewhere",
    "patience": "less now, for what is just worth a wait of one step",
    "long patience": "less now, for what is just worth a wait of two steps",
    "impatience": "more now, over what is just not worth the wait",
    "mask": "more now, over a prize that is masked",
    "memory": "blindly, where only the last episode tells the answer",
}
_WIDTH = 100


@dataclass(frozen=True)
class Choice:
    probe: str
    sound_choice: str
    share: float
    """Of sound choices, in the second half of the run."""
    side: Side


@dataclass(frozen=True, repr=False)
class CheckResult:
    """It is true only for a pass, and prints as its report."""

    verdict: Verdict
    faults: list[str]
    resembles: list[str]
    """If it is inconclusive, the faults that it has unless its values are only very slow."""
    reason: str
    """Why it is inconclusive, and what to change."""
    untested: dict[str, str]
    """The faults that this run could not have shown, each with the reason."""
    steps: int
    """Without those that only reset an env."""
    gamma: float
    choices: list[Choice]
    trained: bool
    """False if the learner crashed, or never stepped the env."""

    @classmethod
    def of(cls, evidence: Evidence, judgement: Judgement, trained: bool = True) -> "CheckResult":
        choices = [
            Choice(probe, _CHOICES[probe], round(evidence.tally(probe, 1 / 2).share, 3), side)
            for probe, side in (sides_of(evidence) if trained else {}).items()
        ]
        return cls(
            judgement.verdict,
            list(judgement.faults),
            list(judgement.resembles),
            judgement.reason,
            untested(evidence) if trained else dict.fromkeys(FAULTS, "it did not train"),
            evidence.steps,
            evidence.design.gamma,
            choices,
            trained,
        )

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return self.report

    @property
    def report(self) -> str:
        if not self.trained:
            return f"INCONCLUSIVE: {self.reason}"
        headline = self.verdict.upper() + (f": {', '.join(self.faults)}" if self.faults else "")
        if self.resembles:
            headline += f": {', '.join(self.resembles)}, or very slow values"
        parts = [f"{headline} ({self.steps:,} steps, gamma {self.gamma:g})"]
        if self.verdict == "pass":
            count = len(FAULTS) - len(self.untested)
            parts.append(f"It chose as a sound learner does, which rules out {count} faults.")
        if self.reason:
            parts.append(textwrap.fill(self.reason, _WIDTH))
        parts += map(_lesson, self.faults)
        parts += (f"If it has {name}: {_lesson(name)}" for name in self.resembles)
        if self.verdict != "pass":
            parts.append(self._evidence())
        return "\n\n".join([*parts, *self._limits()])

    def _evidence(self) -> str:
        """A learner without the fault can only guess at the memory probe, so that is left out."""
        shown = [c for c in self.choices if c.probe != "memory" or c.side == "reversed"]
        lines = [
            f"  {choice.share:4.0%}  {choice.side:9}  {choice.sound_choice}"
            for choice in shown
            if choice.side != "sound"
        ]
        if sound := [choice.share for choice in shown if choice.side == "sound"]:
            lines.append(f"  {min(sound):4.0%}  or more in the {len(sound)} other choices")
        return "\n".join(["How often it chose what a sound learner chooses:", *lines])

    def _limits(self) -> list[str]:
        lines = [f"  {name}: {why}" for name, why in self.untested.items()]
        if self.verdict == "pass":
            lines.append("  whatever only slows learning, such as a wrong clip or entropy term")
        return ["\n".join(["Not tested:", *lines])] if lines else []


def _lesson(name: str) -> str:
    fault = FAULTS[name]
    rows = {
        "Should be": fault.should_be,
        "Seems to be": fault.seems_to_be,
        "It matters": fault.matters,
        "Look at": fault.look,
    }
    lines = [
        textwrap.fill(text, _WIDTH, initial_indent=f"  {label:13}", subsequent_indent=" " * 15)
        for label, text in rows.items()
    ]
    return "\n".join([fault.summary, *lines])
