"""`cylinder-gym check` on scripts that train, crash, hang and start other processes."""

import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from processes import HEEDS_CTRL_C, has_ended

LEARNER = """
import sys
import gymnasium
import numpy as np

def make():
    return gymnasium.make(sys.argv[1])

if __name__ == "__main__":
    print("Training")
    gamma, steps, is_faulty = float(sys.argv[2]), int(sys.argv[3]), "faulty" in sys.argv
    if "workers" in sys.argv:
        envs = gymnasium.vector.AsyncVectorEnv([make] * 2, context="spawn")
    else:
        envs = gymnasium.vector.SyncVectorEnv([make] * 8)
    q, random = np.zeros((envs.single_observation_space.n, 2)), np.random.default_rng(0)
    state, _ = envs.reset(seed=0)
    is_move = np.ones(envs.num_envs, bool)
    for _ in range(steps // envs.num_envs):
        action = q[state].argmax(axis=1) ^ (random.random(envs.num_envs) < 0.15)
        after, reward, terminated, truncated, _ = envs.step(action)
        target = reward + gamma * q[after].max(axis=1) * ~(terminated | truncated & is_faulty)
        moves = state[is_move], action[is_move]
        q[moves] += 0.5 * (target[is_move] - q[moves])
        state, is_move = after, ~(terminated | truncated)

    evaluation = make()
    for _ in range(100):
        evaluation.step(q[evaluation.reset()[0]].argmax())
        evaluation.reset(seed=int(random.integers(1000)))
"""
PARENT = """
import pathlib, subprocess, sys, time
sleep = [sys.executable, "-c", "import time; time.sleep(60)"]
children = [subprocess.Popen(sleep, start_new_session=alone) for alone in (False, True)]
time.sleep(0.6)
pathlib.Path(sys.argv[2]).write_text(" ".join(str(child.pid) for child in children))
print("Waiting")
time.sleep(float(sys.argv[3]))
"""


@pytest.fixture
def script(tmp_path):
    def write(text):
        path = tmp_path / "my script.py"
        path.write_text(text, encoding="utf-8")
        return sys.executable, path

    return write


@pytest.mark.parametrize(
    ("arguments", "code", "verdict", "faults"),
    [
        ([12_000, "workers"], 0, "pass", []),
        ([19_000, "faulty"], 1, "fault", ["timeout-as-ending"]),
        ([200], 3, "inconclusive", []),
    ],
)
def test_the_verdict_is_in_the_json_and_the_exit_code(
    cli, script, arguments, code, verdict, faults
):
    command = [*script(LEARNER), "{env}", "{gamma}", *arguments]
    done = cli("check", "--json", "--observation", "discrete", "--", *command)
    assert (done.code, done.json()["verdict"], done.json()["faults"]) == (code, verdict, faults)


def test_a_script_with_its_own_gamma(cli, script):
    command = [*script(LEARNER), "{env}", 0.99, 16_000]
    done = cli("check", "--gamma", 0.99, "--observation", "discrete", "--", *command)
    assert done.code == 0
    assert "discount-too-long: a gamma of 0.99 is too near 1" in done.out


def test_a_crash_is_reported_with_its_last_lines(cli, script):
    text = "for n in range(9999): print('line', n)\nprint('\\x1b[2J')\nraise KeyError('oops')"
    done = cli("check", "--", *script(text), "{env}", "{gamma}")
    assert done.code == 2
    assert all(part in done.out for part in ("exit code 1", "line 9998", "KeyError: 'oops'"))
    assert "line 9000" not in done.out
    assert "\x1b" not in done.out


def test_arguments_reach_the_script_as_they_are(cli, script):
    command = [*script("import sys; print(sys.argv[2:])"), "{env}", "--g={gamma}", "$HOME; {a}"]
    done = cli("check", *command, "--json")
    assert done.code == 2
    assert "never made the env" in done.out
    assert "['--g=0.7', '$HOME; {a}', '--json']" in done.out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--", "python", "ppo.py"], "must hold {env}"),
        (["--", "python", "ppo.py", "{env}"], "--gamma 0.99"),
        (["--", "python ppo.py {env} {gamma}"], "without a shell"),
        (["--time-limit", "0", "--", "python", "{env}", "{gamma}"], "time limit"),
    ],
)
def test_a_bad_command_is_refused(cli, arguments, said):
    done = cli("check", *arguments)
    assert done.code == 2
    assert said in done.err


def assert_all_end(pids):
    deadline = time.monotonic() + 10
    while not all(map(has_ended, pids.read_text().split())):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(("seconds", "said"), [(0, "never made"), (60, "time limit of 4 seconds")])
def test_nothing_is_left_running(cli, script, tmp_path, seconds, said):
    command = [*script(PARENT), "{env}{gamma}", tmp_path / "pids", seconds]
    done = cli("check", "--time-limit", 4, "--", *command)
    assert done.code == 2
    assert said in done.out
    assert "Waiting" in done.out
    assert_all_end(tmp_path / "pids")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these to one process")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_nothing_is_left_running_when_check_is_stopped(script, tmp_path, stop):
    pids = tmp_path / "pids"
    command = [sys.executable, "-m", "cylinder_agents.cli", "check", "--", *script(PARENT)]
    with subprocess.Popen([*command, "{env}{gamma}", pids, "60"], **HEEDS_CTRL_C) as process:
        while process.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.05)
        process.send_signal(stop)
    assert process.returncode == 128 + stop
    assert_all_end(pids)


@pytest.mark.heavy
def test_the_manuals_examples_do_what_it_says(cli, monkeypatch):
    root = Path(__file__).parents[3]
    monkeypatch.chdir(root)
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (root / "docs/check.md").read_text(), re.DOTALL)
    )
    arguments = [sys.executable if word == "python" else word for word in blocks["shell"].split()]
    report = cli(*arguments[1:]).out
    assert re.sub(r"[\d,]+ steps", "... steps", report).startswith(blocks["text"])
    exec(blocks["python"] + "\ntest_my_learner_is_sound()", {})
