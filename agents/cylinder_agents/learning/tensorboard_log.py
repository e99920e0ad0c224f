"""Appends TensorBoard's own records to a log file.

Its `SummaryWriter`, which SB3 uses, cannot open a path that the locale does not decode, and it
writes in a thread, where a full disk is a traceback.
"""

import io
import time
from numbers import Real
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from cylinder_envs.support.files import append_bytes


class TensorBoardLog(KVWriter):
    def __init__(self, folder: Path) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._append(file_version="brain.Event:2")

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        figures = [
            {"tag": tag, "simple_value": float(value)}
            for tag, value in key_values.items()
            if isinstance(value, Real) and "tensorboard" not in key_excluded[tag]
        ]
        self._append(step=step, summary={"value": figures})

    def close(self) -> None:
        """No file is kept open."""

    def _append(self, **fields: Any) -> None:
        record = io.BytesIO()
        RecordWriter(record).write(Event(wall_time=time.time(), **fields).SerializeToString())
        append_bytes(self._path, record.getvalue())
