"""Lends a learner the env, and reads back what it chose."""

import importlib
import json
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np

from cylinder_agents.checking import env
from cylinder_agents.checking.probes import Design
from cylinder_agents.core.task import Array


@dataclass(frozen=True)
class Recorder:
    env_id: str
    folder: Path

    def was_made(self) -> bool:
        return any(self.folder.glob("*.log"))

    def rows(self) -> Array:
        """The choices in every env and process so far, in the order in which they were made."""
        logs = [np.fromfile(log, env.ROW) for log in self.folder.glob("*.log")]
        rows = np.concatenate([np.empty(0, env.ROW), *logs])
        return rows[rows["time"].argsort(kind="stable")]


@contextmanager
def recording(design: Design) -> Iterator[Recorder]:
    """Meanwhile this process, and any Python that it starts, can make the env by its id."""
    module, before = f"cylinder_check_{secrets.token_hex(4)}", os.environ.get("PYTHONPATH")
    with tempfile.TemporaryDirectory(prefix="cylinder-check-", ignore_cleanup_errors=True) as path:
        shutil.copyfile(env.__file__, Path(path, f"{module}.py"))
        Path(path, env.TABLE).write_text(json.dumps(design.table()), encoding="utf-8")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [path, before]))
        sys.path.append(path)
        try:
            importlib.import_module(module)
            yield Recorder(f"{module}:{module}-v0", Path(path))
        finally:
            gymnasium.registry.pop(f"{module}-v0", None)
            sys.modules.pop(module, None)
            sys.path.remove(path)
            if before is None:
                del os.environ["PYTHONPATH"]
            else:
                os.environ["PYTHONPATH"] = before
