"""Reads TOML settings into models, with errors that name the key and what would be valid."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from cylinder_agents.catalogue import shipped
from cylinder_envs.errors import CylinderError, one_of, quoted, unknown
from cylinder_envs.userfiles import PathLike, decode, expanded, legible, read_bytes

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


def with_paths_from(folder: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """Env options in which a maze's path is taken as relative to the document that gave it."""
    maze = options.get("maze")
    if isinstance(maze, str) and os.path.isfile(folder / expanded(maze)):  # noqa: PTH113
        return {**options, "maze": str(folder / expanded(maze))}
    return dict(options)  # it may be digits, too long a name for Path.is_file
