from types import SimpleNamespace

import psutil
import pytest

from cylinder_envs import CylinderError
from cylinder_envs.support import memory

GIB = 1 << 30
STEP = "slurm/job_7/step_0"


@pytest.mark.parametrize(
    ("own", "limits", "gib"),
    [
        pytest.param(None, {}, 24, id="no cgroups, as on Windows"),
        pytest.param("0::/", {"memory.max": 2 * GIB}, 2, id="a container"),
        pytest.param("0::/", {"memory.max": 99 * GIB}, 24, id="a limit above the machine's memory"),
        pytest.param(
            f"0::/{STEP}",
            {
                f"{STEP}/memory.max": "max",
                "slurm/job_7/memory.max": 4 * GIB,
                "slurm/job_8/memory.max": GIB,
            },
            4,
            id="SLURM, version 2",
        ),
        pytest.param(
            f"5:cpu,cpuacct:/\n4:memory:/{STEP}\n0::/",
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                f"memory/{STEP}/memory.limit_in_bytes": 3 * GIB,
            },
            3,
            id="SLURM, version 1",
        ),
        pytest.param(
            "4:memory:/docker/abc",
            {"memory/memory.limit_in_bytes": 5 * GIB},
            5,
            id="a container that is mounted as the root",
        ),
    ],
)
def test_there_is_as_much_room_as_the_tightest_limit(tmp_path, monkeypatch, own, limits, gib):
    if own:
        (tmp_path / "own").write_text(f"{own}\n")
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=24 * GIB))
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "machine_memory", memory.machine_memory.__wrapped__)

    memory.require_room("It", {"a part": gib * GIB})
    with pytest.raises(CylinderError, match="mostly for a part"):
        memory.require_room("It", {"a part": gib * GIB, "another": 1})
