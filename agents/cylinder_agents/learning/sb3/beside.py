"""The files that RL Zoo, `CheckpointCallback` and SB3's examples leave beside a zip.

Statistics are found if they are named after the zip, as `model_vecnormalize.pkl` is. Failing that,
a `vecnormalize.pkl` or `vec_normalize.pkl` in its folder is used if it fits the model.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import read_bytes

_CHECKPOINT = re.compile(r".*_\d+_steps")
_STATISTICS = re.compile(r"vec[-_]?norm(ali[sz]e)?", re.IGNORECASE)
_ZOO_FILES = ("args.yml", "config.yml")
_MAX_CONFIG_BYTES = 1 << 20


def files_beside(model: Path) -> list[Path]:
    """All that has a say in how the zip plays."""
    statistics = statistics_beside(model)
    return [*_zoo_files(model), *([statistics] if statistics else [])]


def statistics_beside(model: Path) -> Path | None:
    """The file that is named after the model, or else the one that its whole folder shares."""
    checkpoint = _CHECKPOINT.fullmatch(model.stem)
    for path in sorted(model.parent.glob("*.pkl")):
        if is_named_after(model, path):
            return path
    shared = [path.with_name("vecnormalize.pkl") for path in _zoo_files(model)]
    if not checkpoint:  # later statistics are not a checkpoint's, though RL Zoo plays it so
        shared += [path for path in sorted(model.parent.glob("*.pkl")) if not _rest_of_name(path)]
    return next((path for path in shared if path.is_file()), None)


def is_named_after(model: Path, statistics: Path) -> bool:
    """As `run_vecnormalize_64_steps.pkl` is after `run_64_steps.zip`."""
    is_marked = bool(_STATISTICS.search(statistics.stem))
    return is_marked and _rest_of_name(statistics) == _rest_of_name(model)


def zoo_config(model: Path) -> dict[str, Any] | None:
    """The settings that RL Zoo saved for this run, if it is one of RL Zoo's."""
    if not (files := _zoo_files(model)):
        return None
    flags, config = map(_read_yaml, files)
    env = files[0].parent.name.rpartition("Cylinder-")[2]
    return {"env_kwargs": flags.get("env_kwargs")} | config | {"env": env}


def zoo_wrappers(config: Mapping[str, Any]) -> list[str]:
    """Each is a name, or a table from its name to its arguments, alone or in a list."""
    listed = [config.get(key) or [] for key in ("env_wrapper", "vec_env_wrapper")]
    entries = [entry for part in listed for entry in (part if isinstance(part, list) else [part])]
    return [str(next(iter(entry)) if isinstance(entry, dict) else entry) for entry in entries]


def _rest_of_name(path: Path) -> list[str]:
    return re.findall(r"[^\W_]+", _STATISTICS.sub("", path.stem))


def _zoo_files(model: Path) -> list[Path]:
    """They are in a folder that is named after the env."""
    for config in sorted(model.parent.glob("*Cylinder-*/config.yml")):
        files = [config.with_name(name) for name in _ZOO_FILES]
        if all(path.is_file() for path in files):
            return files
    return []


def _read_yaml(path: Path) -> dict[str, Any]:
    """A Python object in it is read as its name, so nothing is imported."""
    import yaml  # type: ignore[import-untyped]

    def python_object(loader: Any, name: str, node: Any) -> Any:
        if name == "object/apply:collections.OrderedDict":
            return dict(*loader.construct_sequence(node, deep=True))
        return loader.construct_sequence(node, deep=True) if name == "tuple" else name

    loader: Any = type("Loader", (yaml.SafeLoader,), {})
    loader.add_multi_constructor("tag:yaml.org,2002:python/", python_object)
    try:
        return dict(yaml.load(read_bytes(path, _MAX_CONFIG_BYTES), loader))
    except (yaml.YAMLError, TypeError, ValueError):
        raise CylinderError(f"{path} is not as RL Zoo saved it.") from None
