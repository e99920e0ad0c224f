"""Reads TOML settings into models, with errors that name the key and what would be valid."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from cylinder_agents.support.shipped import shipped
from cylinder_envs.registry import game_class_of
from cylinder_envs.support.errors import CylinderError, one_of, quoted, unknown
from cylinder_envs.support.files import PathLike, decode, expanded, legible, read_bytes

MAX_DOCUMENT_BYTES = 1 << 20


class Settings(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            one_of("key", key, cls.model_fields)
        return values

    @classmethod
    def read(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise CylinderError(explain(error)) from None


def explain(error: ValidationError, name: str = "") -> str:
    first = error.errors()[0]
    key = name or ".".join(map(str, first["loc"]))
    if first["type"] == "value_error":
        return f"{f'In {key}: ' if key else ''}{first['ctx']['error']}"
    if first["type"] == "missing":
        return f"The key {key!r} is missing."
    return f"{key} is {quoted(first['input'])}, but {first['msg'].replace('Input', 'it', 1)}."


def read_toml(path: Path) -> dict[str, Any]:
    """Its values, with the file's name for `name` if it gives none."""
    text = decode(read_bytes(path, MAX_DOCUMENT_BYTES))
    try:
        return {"name": legible(path.stem)} | tomllib.loads(text.rstrip("\x1a"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CylinderError(f"{path} is not valid TOML: {error}.") from None


def locate(name: PathLike, kind: str = "", beside: Path = Path()) -> Path:
    """A path to a TOML file, or the name of a shipped one."""
    path, names = beside / expanded(name), shipped(kind)
    if str(name) in names and not path.is_file():
        return names[str(name)]
    if not path.suffix and len(Path(name).parts) == 1 and not path.is_file():
        raise unknown("config", str(name), names)
    return path


def with_paths_from(folder: Path, env: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Env options in which a path is taken as relative to the file that gave it."""
    paths = {
        name: str(folder / expanded(text))
        for name in game_class_of(env).file_options
        if isinstance(text := options.get(name), str)
    }
    # The text may be the content itself, which is too long a name for Path.is_file.
    return {**options, **{name: path for name, path in paths.items() if os.path.isfile(path)}}  # noqa: PTH113
