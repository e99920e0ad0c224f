"""Exact solvers, evaluation, recording and training for the cylinder-gym environments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cylinder_agents.api import compare, diagnose, evaluate, make_vec_env, record, score, train
    from cylinder_agents.ground_truth import GroundTruth
    from cylinder_agents.learning.sb3.callback import DiagnosisCallback as DiagnosisCallback
    from cylinder_agents.players.loading import load_agent
    from cylinder_agents.solvers.solution import solve

# Without DiagnosisCallback, since `import *` must work where SB3 is not installed.
__all__ = [
    "GroundTruth",
    "compare",
    "diagnose",
    "evaluate",
    "load_agent",
    "make_vec_env",
    "record",
    "score",
    "solve",
    "train",
]

_HOMES = {
    "DiagnosisCallback": "learning.sb3.callback",
    "load_agent": "players.loading",
    "GroundTruth": "ground_truth",
    "solve": "solvers.solution",
}


def __getattr__(name: str) -> Any:
    """Each name loads on first use, which keeps the command quick to start."""
    if name == "DiagnosisCallback":
        from cylinder_agents.support.extras import require_extra

        require_extra("train", name)
    elif name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
