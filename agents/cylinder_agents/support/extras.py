"""Says how to install what an optional feature needs."""

from importlib.util import find_spec

from cylinder_envs.support.errors import CylinderError

_MODULES = {
    "train": ["torch", "stable_baselines3", "sb3_contrib", "safetensors"],
    "video": ["av"],
    "minari": ["minari", "pyarrow"],
    "cluster": ["distributed"],
    "tune": ["optuna", "tomli_w"],
    "notebook": ["ipywidgets"],
    "trl": ["datasets", "trl"],
    "jax": ["jax", "flax", "gymnax"],
}


class MissingExtraError(CylinderError):
    """The message has the install line."""


def require_extra(extra: str, purpose: str) -> None:
    missing = [module for module in _MODULES[extra] if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f"{purpose} needs {', '.join(missing)}. In your clone of cylinder-gym, run: "
            f'pip install ".[{extra}]"'
        )
