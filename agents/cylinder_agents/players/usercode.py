"""Imports a user's own policy or game. Only a name that they typed is ever imported."""

import hashlib
import re
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from cylinder_envs.support.errors import CylinderError, quoted
from cylinder_envs.support.tracebacks import is_library, own_frames

_IMPORT_NAME = re.compile(r"[\w-]+(\.[\w-]+)*:\w+(\.\w+)*")


def names_a_module(agent: str) -> bool:
    """Whether it reads as module:object, and is not also the name of a file or folder."""
    return bool(_IMPORT_NAME.fullmatch(agent)) and not Path(agent).exists()


def descends_from(thing: object, package: str) -> bool:
    """Whether its class has a base from that package, which is not imported to find out."""
    return any(_package(base.__module__) == package for base in type(thing).__mro__)


def import_from_here(module: str) -> ModuleType:
    """Import a module by its name, or by the name of its file in the current folder."""
    if str(Path.cwd()) not in sys.path:  # as `python -m` would have it
        sys.path.append(str(Path.cwd()))
    name = module.removesuffix(".py")
    imported, here = import_module(name), Path(f"{name}.py").resolve()
    if here.is_file() and Path(getattr(imported, "__file__", None) or "").resolve() != here:
        raise ImportError(f"Python already has a module called {name}. Rename {here.name}")
    return imported


def import_game(module: str) -> None:
    try:
        import_from_here(module)
    except (Exception, SystemExit) as error:
        raise CylinderError(
            f"Cannot import the game {quoted(module)}: {fault(error)}. Give a module's name, such "
            "as jugs for jugs.py in this folder."
        ) from error


def fault(error: BaseException) -> str:
    """An error in one line, with the last line of the user's own code that it passed."""
    theirs = own_frames(error)
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":.") + place


def own_traceback(error: BaseException, agent: str) -> str | None:
    """An error's traceback from where the user's code was entered, or None if it never was.

    The package of `agent` counts as theirs even if it is installed. So does torch, since a network
    may be made of its layers alone.
    """
    packages, entry = (_package(agent), "torch"), error.__traceback__
    while entry:
        frame = entry.tb_frame
        is_theirs = _package(frame.f_globals.get("__name__", "")) in packages
        if is_theirs or not is_library(frame.f_code.co_filename):
            return "".join(traceback.format_exception(type(error), error, entry)).rstrip()
        entry = entry.tb_next
    return None


def imported_digests(*named: str) -> dict[str, str]:
    """A digest of each imported module that is the user's, by the module's name.

    A module is theirs if it lies outside the libraries, or in the package of one that is `named`.
    """
    packages = set(map(_package, named))
    digests = {}
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))  # a lazy module stays unloaded
        if file.endswith(".py") and (_package(name) in packages or not is_library(file)):
            digests[name] = _source_digest(name)
    return {name: digest for name, digest in digests.items() if digest}


def changed_modules(digests: dict[str, str]) -> list[str]:
    """Those of some `imported_digests` whose file is different here and now."""
    return [name for name, digest in digests.items() if _source_digest(name) not in ("", digest)]


def _source_digest(module: str) -> str:
    """Empty if the module has no file here. Nothing is imported, so a broken one does no harm."""
    parts = module.removesuffix(".py").split(".")
    folders, source = [*_installed_in(parts[0]), *sys.path, str(Path.cwd())], None
    for part in parts:
        spec = PathFinder.find_spec(part, folders)
        if spec is None:
            return ""
        # A namespace package's own path would look for its parent among the imported modules.
        folders, source = [str(Path(folder, part)) for folder in folders], spec.origin
    is_file = source and Path(source).is_file()
    return hashlib.sha256(Path(str(source)).read_bytes()).hexdigest() if is_file else ""


def _package(name: str) -> str:
    return re.split("[.:]", name)[0]


def _installed_in(name: str) -> list[str]:
    """An editable install may be found by a hook of its own, in a folder not on `sys.path`."""
    with suppress(ValueError):  # __main__ has no spec
        if (spec := find_spec(name)) and spec.origin and spec.has_location:
            return [str(Path(spec.origin).parents[bool(spec.submodule_search_locations)])]
    return []
