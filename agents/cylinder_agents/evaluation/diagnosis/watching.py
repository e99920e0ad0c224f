"""Writes the commands that show an agent in play."""

import json
import os
import shlex
from typing import Any

from cylinder_agents.core.task import Task
from cylinder_agents.evaluation.diagnosis.critic import LookaheadPolicy
from cylinder_agents.evaluation.diagnosis.subject import Subject

_FILE, _PAGE = "worst.jsonl", "worst.html"


def command_to_watch(subject: Subject, start: Any, deterministic: bool) -> str:
    """For a shell if the agent has a name there, and otherwise in Python."""
    task, options = subject.agent.task, {n: v for n, v in subject.options.items() if n != "start"}
    if not isinstance(task, Task):  # such an env has no pictures
        truth = f"GroundTruth(env, gamma={subject.judged.discount:.10g})"
        return f"{truth}.action_values()[{start}]"
    if isinstance(subject.agent.policy, LookaheadPolicy):  # values alone are no agent to record
        return _python("solve", repr(task.env), start=start, **_of_the_world(task, options))
    sampler = None if deterministic else subject.sampler
    if subject.source is None or sampler:
        agent, shown = sampler or ("agent", {})
        options |= {**shown, **({} if deterministic else {"deterministic": False})}
        recording = _python("record", repr(task.env), agent, repr(_FILE), start=start, **options)
        remark = "  # f gives the logits" * bool(sampler)
        return f"{recording}{remark}\n{_python('render', repr(_FILE))}"
    words = [task.env, "--agent", subject.source, "--start", _text(start), "--out", _FILE]
    words += ["--trust"] * bool(options.pop("trust", False)) + ["--sampled"] * (not deterministic)
    words += [word for name in options for word in ("--set", f"{name}={_text(options[name])}")]
    return f"cylinder-gym record {shlex.join(words)}\ncylinder-gym render {_FILE} --out {_PAGE}"


def _of_the_world(task: Task, options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in task.world_options}


def _python(function: str, *arguments: str, **keywords: Any) -> str:
    """A value that cannot be written out is given by the name of its keyword."""
    plain = {name: _plain(value) for name, value in keywords.items()}
    written = [f"{name}={name if value is ... else repr(value)}" for name, value in plain.items()]
    return f"{function}({', '.join([*arguments, *written])})"


def _text(value: Any) -> str:
    plain = _plain(value)
    return (
        plain if isinstance(plain, str) else json.dumps(plain, separators=(",", ":"), default=str)
    )


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range) or hasattr(value, "tolist"):
        return list(value) if isinstance(value, range) else value.tolist()
    return value if isinstance(value, str | int | float | list | tuple | dict | None) else ...
