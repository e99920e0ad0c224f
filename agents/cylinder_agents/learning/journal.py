"""Opens the Optuna study of a search so that a kill or a full disk leaves its journal whole."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import open_json_lines, replacing

_STUDY = "tune"
_OPENS_THE_STUDY = '{"op_code":0,'


@contextmanager
def editing_study(journal: Path) -> Iterator[optuna.Study]:
    """Optuna writes to a copy of the journal, which replaces it when the block ends."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    records = _whole_records(journal) if journal.exists() else []
    with replacing(journal) as copy:
        copy.write_bytes("".join(f"{record}\n" for record in records).encode())
        storage = JournalStorage(JournalFileBackend(str(copy), JournalFileOpenLock(str(copy))))
        open_study = optuna.load_study if records else optuna.create_study
        yield open_study(storage=storage, study_name=_STUDY)


def _whole_records(path: Path) -> list[str]:
    """A stored journal that Optuna wrote in place may have records that a kill cut short."""
    with open_json_lines(path) as file:
        lines = file.read().rstrip().splitlines()
    records = []
    for number, line in enumerate(lines, 1):
        try:
            json.loads(line)
        except ValueError:
            # A cut record is the last, or is followed on its line by the next command's first.
            if number < len(lines) and _OPENS_THE_STUDY not in line[1:]:
                raise CylinderError(f"{path} is damaged at line {number}.") from None
        else:
            records.append(line)
    return records
