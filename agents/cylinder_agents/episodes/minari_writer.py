"""Writes a Minari dataset that is whole or absent.

Minari writes in place, and HDF5 crashes its process when a write fails. So Minari runs in a process
of its own and on a scratch folder, from which the finished dataset is moved.
"""

import os
import pickle
import re
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import gymnasium
import minari
from minari.namespace import NAMESPACE_METADATA_FILENAME
from minari.storage import get_dataset_path

from cylinder_envs.support.files import reporting


def write_dataset(
    dataset_id: str,
    env: gymnasium.Env[Any, Any],
    algorithm_name: str,
    buffers: Iterable[Any],
    metadata: dict[str, Any],
) -> None:
    folder = get_dataset_path(dataset_id)
    scratch = folder.with_name(f".{secrets.token_hex(4)}.{folder.name}")
    arguments = {"dataset_id": dataset_id, "env": _outline(env), "algorithm_name": algorithm_name}
    with reporting("write", folder):
        try:
            _run_minari(scratch, chain([arguments, metadata], buffers, [None]))
            for namespace in scratch.rglob(NAMESPACE_METADATA_FILENAME):
                place = get_dataset_path() / namespace.relative_to(scratch)
                if not place.exists():
                    namespace.replace(place)
            (scratch / dataset_id).rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _outline(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
    """All that Minari asks of an env, so that the other process need not know its game."""
    outline: gymnasium.Env[Any, Any] = gymnasium.Env()
    outline.spec = env.spec
    outline.observation_space, outline.action_space = env.observation_space, env.action_space
    return outline


def _run_minari(root: Path, messages: Iterable[Any]) -> None:
    command = [sys.executable, "-P", "-W", "ignore", "-m", __name__]
    environment = os.environ | {"MINARI_DATASETS_PATH": str(root)}
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(command, stdin=pipe, stderr=pipe, env=environment) as writer,
        ThreadPoolExecutor(1) as listener,  # a log file might be on the disk that is full
    ):
        assert writer.stdin
        assert writer.stderr
        complaint = listener.submit(writer.stderr.read)
        with suppress(BrokenPipeError), writer.stdin:
            for message in messages:
                pickle.dump(message, writer.stdin)
    if writer.returncode:
        raise OSError(_cause(complaint.result().decode(errors="replace"), writer.returncode))


def _cause(complaint: str, code: int) -> str:
    if number := re.search(r"errno\W+(\d+)", complaint, re.IGNORECASE):  # Python's words, or HDF5's
        return os.strerror(int(number[1]))
    return complaint.strip().rpartition("\n")[2] or f"Minari ended with code {code}"


def _received() -> Iterator[Any]:
    """The messages up to None. If the sender is killed first, EOFError ends this process too."""
    while (message := pickle.load(sys.stdin.buffer)) is not None:
        yield message


def _give_up(ignored: Any) -> None:
    """h5py writes as it frees its objects, where a failure would only be printed."""
    print(ignored.exc_value, file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    sys.unraisablehook = _give_up
    messages = _received()
    arguments, metadata = next(messages), next(messages)
    # Given reference scores as arguments, Minari would make the env, whose game it may not know.
    dataset = minari.create_dataset_from_buffers(**arguments, buffer=messages)
    dataset.storage.update_metadata(metadata)
