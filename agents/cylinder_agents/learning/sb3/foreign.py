"""SB3 models that were trained outside our run folders."""

import zipfile
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import DummyVecEnv

from cylinder_agents.learning.sb3.vec_env import CylinderVecEnv
from cylinder_envs.support.errors import CylinderError

# Playing needs none of these, and unpickling one imports its module. RL Zoo's patches Gymnasium.
_LEFT_PICKLED = dict.fromkeys(
    ("learning_rate", "lr_schedule", "clip_range", "clip_range_vf", "exploration_schedule")
)


def load_zip(path: Path) -> Any:
    """The network alone, which needs no algorithm to be named and reseeds no generator.

    This unpickles the file, so the caller must have the user's trust.
    """
    try:
        data, parameters, _ = load_from_zip_file(path, custom_objects=_LEFT_PICKLED, device="cpu")
        assert data is not None
        with torch.random.fork_rng(devices=[]):
            network = data["policy_class"](
                data["observation_space"],
                data["action_space"],
                lambda _: 0.0,
                **data["policy_kwargs"],
            )
        network.load_state_dict(parameters["policy"])
    except ImportError as error:
        raise CylinderError(f"{path} needs code that cannot be imported here: {error}.") from None
    except (AssertionError, KeyError, RuntimeError, ValueError, zipfile.BadZipFile) as error:
        raise CylinderError(f"{path} is not a model saved by SB3: {error!r}.") from None
    return network


def trained_options(model: Any) -> dict[str, Any]:
    """The options of the env that a model still holds, if that is one of ours in this process."""
    envs = getattr(getattr(model, "env", None), "unwrapped", None)
    if isinstance(envs, CylinderVecEnv | DummyVecEnv) and envs.has_attr("game"):
        return dict(getattr(envs.get_attr("game")[0], "options", {}))
    return {}
