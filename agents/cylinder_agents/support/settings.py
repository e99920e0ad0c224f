"""Reads TOML settings into models, with errors that name the key and what would be valid."""

import inspect
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from cylinder_agents.support.shipped import shipped
from cylinder_envs.registry import game_class_of
from cylinder_envs.support.errors import CylinderError, one_of, quoted, refuse_huge_numbers, unknown
from cylinder_envs.support.files import PathLike, decode, expanded, legible, read_bytes

MAX_DOCUMENT_BYTES = 1 << 20
MAX_KEY_PARTS = 32  # tomllib's memory grows with the square of a dotted key's length

_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{MAX_KEY_PARTS}}}")


def as_whole(value: Any) -> Any:
    """A float such as 1e6 as the whole number that it is, and anything else as it is."""
    if isinstance(value, list):
        return [as_whole(each) for each in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value


Whole = Annotated[int, BeforeValidator(as_whole)]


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
    if long_key := _LONG_KEY.search(text):
        line = text.count("\n", 0, long_key.start()) + 1
        raise CylinderError(
            f"{path}, line {line}: a key is limited to {MAX_KEY_PARTS} dotted parts."
        )
    try:
        values = {"name": legible(path.stem)} | tomllib.loads(text.rstrip("\x1a"))
        refuse_huge_numbers("", values)
    except CylinderError as error:
        raise CylinderError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise CylinderError(
            f"{path} is not valid TOML: {error}.{_bad_line(text, error)} Write each setting as "
            "key = value."
        ) from None
    return values | {"format": as_whole(values["format"])} if "format" in values else values


def _bad_line(text: str, error: Exception) -> str:
    """The line that tomllib refused, escaped so that a no-break space shows."""
    place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
    line = place and text.split("\n")[int(place[1]) - 1]
    return f" The line is {quoted(line)}." if line else ""


def locate(name: PathLike, kind: str = "", beside: Path = Path()) -> Path:
    """A path to a TOML file, or the name of a shipped one."""
    path, names = beside / expanded(name), shipped(kind)
    if str(name) in names and not path.is_file():
        return names[str(name)]
    if not path.suffix and len(Path(name).parts) == 1 and not path.is_file():
        raise unknown("config", str(name), names)
    return path


def with_paths_from(folder: Path, env: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Env options as a file means them: a path is relative to the file, and 1e4 may be a count."""
    game = game_class_of(env)
    paths = {
        name: str(folder / expanded(text))
        for name in game.file_options
        if isinstance(text := options.get(name), str)
    }
    counts = {name: as_whole(options[name]) for name in options.keys() - _float_options(game)}
    # The text may be the content itself, which is too long a name for Path.is_file.
    found = {name: path for name, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113
    return {**options, **counts, **found}


def _float_options(game: type) -> set[str]:
    return {
        name
        for base in game.__mro__[:-1]
        for name, option in inspect.signature(base).parameters.items()
        if isinstance(option.default, float) or "float" in str(option.annotation)
    }
