"""Optuna's journal of a search, in its own format, but saved whole or not at all.

Optuna's own file is written a record at a time, so a kill can leave half a trial, half a line, or a
lock file that the next command waits for.
"""

import json
from pathlib import Path
from typing import Any

from optuna.storages.journal import BaseJournalBackend

from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import open_json_lines, write_text

_OPENS_THE_STUDY = '{"op_code":0,'


class Journal(BaseJournalBackend):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._records = _read(path) if path.exists() else []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return [json.loads(record) for record in self._records[log_number_from:]]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._records += [json.dumps(log, separators=(",", ":")) for log in logs]

    def save(self) -> None:
        write_text(self._path, "".join(f"{record}\n" for record in self._records))


def _read(path: Path) -> list[str]:
    with open_json_lines(path) as file:
        lines = file.read().rstrip().splitlines()
    records = []
    for number, line in enumerate(lines, 1):
        try:
            json.loads(line)
        except ValueError:
            # A torn record never took effect. Optuna wrote on after one, as it opened the study.
            if number < len(lines) and _OPENS_THE_STUDY not in line[1:]:
                raise CylinderError(f"{path} is damaged at line {number}.") from None
        else:
            records.append(line)
    return records
