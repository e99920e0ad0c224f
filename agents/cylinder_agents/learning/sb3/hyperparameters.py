"""Checks a config's hyperparameters against SB3's own signatures. Nothing is ever evaluated."""

import inspect
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Annotated, Any

import torch
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from stable_baselines3.common.utils import LinearSchedule

from cylinder_agents.learning.algorithms import ALGORITHMS
from cylinder_agents.learning.config import Config, Count, Positive, Schedule, Share, Weight
from cylinder_agents.learning.muon import Muon
from cylinder_agents.support.settings import Settings, Whole, explain
from cylinder_envs.core.game import PIXELS
from cylinder_envs.support.errors import CylinderError, one_of, quoted

_ACTIVATIONS = ("ReLU", "Tanh", "ELU", "GELU", "LeakyReLU", "SiLU", "Mish", "Sigmoid")
_OPTIMISERS = {"Adam": torch.optim.Adam, "RMSprop": torch.optim.RMSprop, "Muon": Muon}

# What a config may set, where the algorithm takes it. The rest is ours to set, or needs code.
_KINDS: dict[str, Any] = {
    **dict.fromkeys(["gamma", "gae_lambda", "tau"], Share),
    **dict.fromkeys(["exploration_initial_eps", "exploration_final_eps"], Share),
    "exploration_fraction": Annotated[float, Field(gt=0, le=1)],
    **dict.fromkeys(["learning_rate", "clip_range", "clip_range_vf"], Positive),
    **dict.fromkeys(["max_grad_norm", "target_kl", "rms_prop_eps"], Positive),
    **dict.fromkeys(["ent_coef", "vf_coef"], Weight),
    **dict.fromkeys(["n_steps", "n_epochs", "buffer_size", "train_freq"], Count),
    **dict.fromkeys(["target_update_interval", "lstm_hidden_size", "n_lstm_layers"], Count),
    "batch_size": Annotated[Whole, Field(ge=2)],
    "learning_starts": Annotated[Whole, Field(ge=0)],
    "gradient_steps": Annotated[Whole, Field(ge=-1)],
    **dict.fromkeys(["normalize_advantage", "use_rms_prop", "ortho_init"], bool),
    **dict.fromkeys(["share_features_extractor", "shared_lstm", "enable_critic_lstm"], bool),
    **dict.fromkeys(["policy_kwargs", "features_extractor_kwargs"], dict[str, Any]),
    "net_arch": list[Count],
    "activation_fn": str,
    "optimizer_class": str,
    "device": str,
}
_SCHEDULED = ("learning_rate", "clip_range", "clip_range_vf")


class _TwoNetworks(Settings):
    pi: list[Count]
    vf: list[Count]


class _Cnn(Settings):
    """What can be set of SB3's NatureCNN."""

    features_dim: Count = 512


def algorithm_class(name: str) -> Any:
    return resolve_name(ALGORITHMS[name].sb3_class)


def policy_class(config: Config) -> Any:
    name = ("Cnn" if sees_pixels(config) else "Mlp") + ALGORITHMS[config.algorithm].sb3_policy
    return algorithm_class(config.algorithm).policy_aliases[name]


def sees_pixels(config: Config) -> bool:
    return config.task.observation.kind == PIXELS


def sb3_arguments(config: Config) -> dict[str, Any]:
    """The keywords for the algorithm's constructor."""
    arguments = _read(config, config.hyperparameters, algorithm_class(config.algorithm), "")
    policy = _read(
        config, arguments.get("policy_kwargs", {}), policy_class(config), "policy_kwargs."
    )
    if "features_extractor_kwargs" in policy and not sees_pixels(config):
        raise CylinderError(
            'policy_kwargs.features_extractor_kwargs is for the CNN of observation = "pixels".'
        )
    if policy.get("shared_lstm") and policy.get("enable_critic_lstm", True):
        raise CylinderError("policy_kwargs.shared_lstm = true needs enable_critic_lstm = false.")
    return {"device": "cpu"} | arguments | {"policy_kwargs": policy}


def _read(
    config: Config, values: Mapping[str, Any], target: Callable[..., Any], prefix: str
) -> dict[str, Any]:
    valid = [name for name in inspect.signature(target).parameters if name in _KINDS]
    arguments = {}
    for name, value in values.items():
        one_of(f"{config.algorithm} {prefix.replace('.', ' ')}key", name, valid)
        try:
            arguments[name] = _convert(name, value, config.algorithm)
        except ValidationError as error:
            raise CylinderError(explain(error, prefix + name)) from None
        except CylinderError as error:
            raise CylinderError(f"In {prefix}{name}: {error}") from None
    return arguments


def _convert(name: str, value: Any, algorithm: str) -> Any:
    if name in _SCHEDULED and isinstance(value, str) and value.startswith("lin_"):
        raise CylinderError(
            f"{quoted(value)} is RL Zoo's way to write a schedule. Write a table, as in "
            "{ start = 0.002, end = 0 }."
        )
    if name == "policy_kwargs" and isinstance(value, str):
        raise CylinderError(
            "RL Zoo runs this text as Python, but here it is a table, as in "
            '{ net_arch = [64, 64], activation_fn = "ReLU" }.'
        )
    if name in _SCHEDULED and isinstance(value, dict):
        schedule = Schedule.read(value)
        return LinearSchedule(schedule.start, schedule.end, end_fraction=1)
    if name == "net_arch" and isinstance(value, dict) and ALGORITHMS[algorithm].samples:
        return _TwoNetworks.read(value).model_dump()
    strict = ConfigDict(strict=True, allow_inf_nan=False)
    value = TypeAdapter(_KINDS[name], config=strict).validate_python(value)
    if name == "features_extractor_kwargs":
        return _Cnn.read(value).model_dump()
    if name == "activation_fn":
        return getattr(torch.nn, one_of("activation", value, _ACTIVATIONS))
    if name == "optimizer_class":
        return _OPTIMISERS[one_of("optimiser", value, _OPTIMISERS)]
    return one_of("device", value, ["cpu", "cuda", "auto"]) if name == "device" else value
