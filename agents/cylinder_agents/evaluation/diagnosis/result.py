"""What `diagnose` returns."""

from dataclasses import dataclass

from cylinder_agents.evaluation.diagnosis.facts import Facts


@dataclass(frozen=True)
class Diagnosis(Facts):
    """The facts, and the ways to show them."""
