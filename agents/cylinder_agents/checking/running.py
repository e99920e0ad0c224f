"""Runs a learner on the env, as a function or as a command, and judges what it chose."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import IO

import psutil

from cylinder_agents.checking import probes
from cylinder_agents.checking.evidence import Evidence
from cylinder_agents.checking.record import Recorder, recording
from cylinder_agents.checking.result import CheckResult
from cylinder_agents.checking.verdict import ENOUGH_STEPS, Judgement, judge
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, one_of, quoted

_POLL_SECONDS = 0.2
_LAST_LINES, _LAST_BYTES = 15, 4000


def check(
    train: Callable[[str, float], object],
    *,
    gamma: float = probes.GAMMA,
    action: str = "discrete",
    observation: str = "box",
) -> CheckResult:
    """Calls `train(env_id, gamma)`, and tells from its choices whether the learner has a fault.

    `train` makes that env with Gymnasium, and trains on it in any way for about 25,000 steps. If
    it has a discount of its own, give that as `gamma`. `action` may be "box", and `observation`
    "discrete".
    """
    if not callable(train):
        raise CylinderError(f"check takes a function train(env_id, gamma), not {quoted(train)}.")
    design = _design(gamma, observation, action)
    with recording(design) as recorder:
        train(recorder.env_id, design.gamma)
        return _result(design, recorder)


def check_command(
    command: Sequence[str], gamma: float | None, action: str, observation: str, time_limit: float
) -> CheckResult:
    """The same for a program, in whose arguments `{env}` and `{gamma}` are replaced."""
    if not any("{env}" in word for word in command):
        raise CylinderError(
            "The command must hold {env} where it takes an env's id, as in: "
            "cylinder-gym check -- python ppo.py --env-id {env} --gamma {gamma}"
        )
    if gamma is None and not any("{gamma}" in word for word in command):
        raise CylinderError(
            "The learner's discount is not known. Put {gamma} where the command takes it, or give "
            "the one that it uses, as in: cylinder-gym check --gamma 0.99 -- ..."
        )
    if not time_limit > 0:
        raise CylinderError(f"The time limit must be above 0 seconds, not {time_limit:g}.")
    design = _design(probes.GAMMA if gamma is None else gamma, observation, action)
    with recording(design) as recorder, (recorder.folder / "output").open("a+b") as output:
        filled = [
            word.replace("{env}", recorder.env_id).replace("{gamma}", str(design.gamma))
            for word in command
        ]
        code = _run(filled, output, recorder, time_limit)
        if code:
            result = _failure(design, recorder, f"The command failed with exit code {code}.")
        else:
            result = _result(design, recorder)
        if code is None:
            stopped = f"It was stopped at the time limit of {time_limit:g} seconds."
            result = replace(result, reason=f"{stopped} {result.reason}".strip())
        return result if result.trained else replace(result, reason=result.reason + _tail(output))


def _design(gamma: object, observation: str, action: str) -> probes.Design:
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0.6 <= float(gamma) <= 1:
        raise CylinderError(f"gamma must be a number from 0.6 to 1, not {quoted(gamma)}.")
    spaces = "box", "discrete"
    return probes.design(
        float(gamma), one_of("observation", observation, spaces), one_of("action", action, spaces)
    )


def _result(design: probes.Design, recorder: Recorder) -> CheckResult:
    evidence = Evidence(design, recorder.rows())
    if not recorder.was_made():
        return _failure(design, recorder, "It never made the env with gymnasium.make(env_id).")
    if not evidence.steps:
        return _failure(design, recorder, "It made the env, but did not train on it.")
    return CheckResult.of(evidence, judge(evidence))


def _failure(design: probes.Design, recorder: Recorder, reason: str) -> CheckResult:
    evidence = Evidence(design, recorder.rows())
    return CheckResult.of(evidence, Judgement("inconclusive", reason=reason), trained=False)


def _run(
    command: list[str], output: IO[bytes], recorder: Recorder, time_limit: float
) -> int | None:
    """Its exit code, or None if it ran out of time. Nothing that it started is left running."""
    try:
        process = psutil.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"},
            start_new_session=True,
        )
    except OSError as error:
        raise CylinderError(
            f"{quoted(command[0])} could not be run: {error.strerror}. The command is run without "
            "a shell, so begin it with a program, such as python, and do not put it in quotes."
        ) from None
    family, deadline, shown = {process}, time.monotonic() + time_limit, 0
    try:
        with progress.bar(f"Watching the first {ENOUGH_STEPS:,} steps", ENOUGH_STEPS) as advance:
            while (code := process.poll()) is None and time.monotonic() < deadline:
                with suppress(psutil.NoSuchProcess):
                    family.update(process.children(recursive=True))
                if shown < ENOUGH_STEPS:
                    before, shown = shown, int(recorder.rows()["steps"].sum())
                    advance(shown - before)
                time.sleep(_POLL_SECONDS)
        return None if code is None else int(code)
    finally:
        if sys.platform != "win32":  # this also reaches what began since the last look
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        process.communicate()


def _tail(output: IO[bytes]) -> str:
    output.seek(max(Path(output.name).stat().st_size - _LAST_BYTES, 0))
    lines = output.read().decode("utf-8", "replace").strip().splitlines()[-_LAST_LINES:]
    return "\n  ".join([" Its last lines:\n", *lines]) if lines else " It printed nothing."
