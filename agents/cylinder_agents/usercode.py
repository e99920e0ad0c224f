"""Imports a user's own policy or game. Only a name that they typed is ever imported."""

import hashlib
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from cylinder_envs.errors import CylinderError, quoted


def import_from_here(module: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:  # as `python -m` would have it
        sys.path.append(str(Path.cwd()))
    return import_module(module)


def import_game(module: str) -> None:
    try:
        import_from_here(module)
    except Exception as error:
        raise CylinderError(
            f"Cannot import the game {quoted(module)}: {error!r}. Give a module's name, such as "
            "jugs for jugs.py in this folder."
        ) from error


def source_digest(module: str) -> str:
    """Changes with the file of a module that is already imported."""
    source = getattr(sys.modules[module], "__file__", None)
    return hashlib.sha256(Path(source).read_bytes()).hexdigest() if source else ""
