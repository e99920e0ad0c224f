"""Exact solvers, evaluation, recording and training for the cylinder-gym environments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cylinder_agents.api import (
        compare,
        diagnose,
        evaluate,
        export,
        make_vec_env,
        play,
        record,
        render,
        score,
        train,
    )
    from cylinder_agents.checking.running import check
    from cylinder_agents.for_jax.making import make_gymnax
    from cylinder_agents.ground_truth import GroundTruth
    from cylinder_agents.learning.sb3.callback import DiagnosisCallback as DiagnosisCallback
    from cylinder_agents.players.loading import load_agent
    from cylinder_agents.solvers.answers import solve
    from cylinder_agents.text.grpo import puzzle_dataset, puzzle_reward
    from cylinder_agents.text.puzzle import Puzzle, puzzles
    from cylinder_agents.text.regret import RegretReward

# Without DiagnosisCallback, since `import *` must work where SB3 is not installed.
__all__ = [
    "GroundTruth",
    "Puzzle",
    "RegretReward",
    "check",
    "compare",
    "diagnose",
    "evaluate",
    "export",
    "load_agent",
    "make_gymnax",
    "make_vec_env",
    "play",
    "puzzle_dataset",
    "puzzle_reward",
    "puzzles",
    "record",
    "render",
    "score",
    "solve",
    "train",
]

_HOMES = {
    "check": "checking.running",
    "DiagnosisCallback": "learning.sb3.callback",
    "load_agent": "players.loading",
    "make_gymnax": "for_jax.making",
    "GroundTruth": "ground_truth",
    "solve": "solvers.answers",
    "Puzzle": "text.puzzle",
    "puzzles": "text.puzzle",
    "RegretReward": "text.regret",
    "puzzle_dataset": "text.grpo",
    "puzzle_reward": "text.grpo",
}


def __getattr__(name: str) -> Any:
    """Each name loads on first use, which keeps the command quick to start."""
    if name == "DiagnosisCallback":
        from cylinder_agents.support.extras import require_extra

        require_extra("train", name)
    elif name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cylinder_envs.support import progress

    with progress.bar(f"Loading {name}"):
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
