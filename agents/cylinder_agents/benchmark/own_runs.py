"""Finds the runs that a suite lists as the seeds of one row."""

import glob
from pathlib import Path

from cylinder_agents.learning.run import Run
from cylinder_envs.support.errors import CylinderError, quoted
from cylinder_envs.support.files import expanded, legible


def find_runs(patterns: list[str], folder: Path) -> dict[str, Path]:
    """Each by its name in the suite. One that several patterns match counts once."""
    names: dict[Path, str] = {}
    for pattern in patterns:
        text = str(expanded(pattern))
        is_plain = (folder / text).exists()  # a folder's own name may have brackets
        matches = [text] if is_plain else glob.glob(text, root_dir=folder, recursive=True)  # noqa: PTH207
        found = sorted(name for name in matches if _is_trained(folder / name))
        if not found:
            raise CylinderError(
                f"{quoted(pattern)} in runs matches no run folder, weights file or SB3 zip."
            )
        for name in found:
            names.setdefault((folder / name).resolve(), Path(name).as_posix())
    return {legible(name): (folder / name).absolute() for name in names.values()}


def training_seed(run: Path) -> int | None:
    """None for an SB3 zip, which would have to be unpickled."""
    home = run.parent if run.suffix == ".safetensors" else run
    return Run.open(home).config.seed if Run.is_at(home) else None


def _is_trained(path: Path) -> bool:
    return Run.is_at(path) or (path.suffix in (".zip", ".safetensors") and path.is_file())
