import csv
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.machinery import PathFinder

import numpy as np
import psutil
import pytest
from scipy import stats

from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.core.task import Task
from cylinder_agents.players.builtin import builtin_names
from cylinder_agents.players.pretrained import pretrained_names
from cylinder_agents.players.usercode import changed_modules
from cylinder_envs import CylinderError
from cylinder_envs.registry import env_specs

HOSTILE = '=1+1 <script>alert("x")</script> | *é* $x_$'

POLICIES = """
import os, pathlib, time
import numpy as np

class Up:
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.full(len(observation), 2), None

class Crash(Up):
    def predict(self, *arguments, **keywords):
        if not pathlib.Path(__file__).with_name("mended").exists():
            os._exit(9)
        return super().predict(*arguments, **keywords)

class Stall(Up):
    '''The first time round, it says which process it is and then hangs.'''
    def predict(self, *arguments, **keywords):
        mark = pathlib.Path(__file__).with_name("worker")
        if not mark.exists():
            mark.write_text(str(os.getpid()))
            time.sleep(120)
        return super().predict(*arguments, **keywords)
"""


@pytest.fixture
def workshop(tmp_path, monkeypatch):
    (tmp_path / "my_policies.py").write_text(POLICIES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("my_policies", None)


def test_the_default_suite_has_every_agent_that_can_run_here(monkeypatch):
    def planned():
        plan = load_suite("default")
        return {(job.env, job.agent_name) for job in plan.jobs}, plan.left_out

    envs = env_specs().keys() - {"LadderLarge-v0"}
    builtin = {(env, a) for env in envs for a in builtin_names(type(Task.of(env).game))}
    assert planned() == (builtin | {(e, "pretrained") for e in envs if pretrained_names(e)}, {})
    monkeypatch.setattr("cylinder_agents.support.extras.find_spec", lambda module: None)
    jobs, left_out = planned()
    assert jobs == builtin
    assert 'pip install ".[train]"' in left_out["pretrained"]


@pytest.mark.parametrize("module", ["hooked", "hooked.policy"])
def test_an_edit_to_an_editable_install_is_seen_without_importing_it(tmp_path, monkeypatch, module):
    file = tmp_path / "source" / f"{module.replace('.', '/')}.py"
    file.parent.mkdir(parents=True)
    (file.parent / "__init__.py").write_text("raise SystemExit")

    class Hook:
        def find_spec(self, name, path=None, target=None):
            return PathFinder.find_spec(name, [str(tmp_path / "source")])

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Hook()])
    digests = {module: hashlib.sha256(b"one = 1").hexdigest()}
    file.write_text("one = 1")
    assert changed_modules(digests) == []
    file.write_text("one = 2")
    assert changed_modules(digests) == [module]


def test_test_levels_are_for_scoring_only(tmp_path):
    def suite(key):
        env = f"{{ env = 'MazeRandom-v0', {key} = {{ levels = 'test' }} }}"
        (tmp_path / "s.toml").write_text(f"envs = [{env}]\nagents = [{{ config = 'maze-random' }}]")
        return load_suite(tmp_path / "s.toml")

    (job,) = suite("evaluation_options").jobs
    assert (job.options, "levels" in job.config["options"]) == ({"levels": "test"}, False)
    with pytest.raises(CylinderError, match="may not use the test levels"):
        suite("options")


def test_a_sweep_its_failure_its_rerun_and_its_report(cli, workshop, tiny_config, open_page):
    shutil.copy(tiny_config(), "tiny.toml")
    (workshop / "suite.toml").write_text(
        f"name = '{HOSTILE}'\nseeds = [0, 1]\nepisodes = 36\n"
        "envs = [{ env = 'MazeClassic-v0', options = { max_episode_steps = 30 } }]\n"
        f"agents = ['optimal', 'my_policies:Crash', "
        f"{{ name = '{HOSTILE}', config = 'tiny.toml' }}]",
        encoding="utf-8",
    )
    command, out = ["benchmark", "suite.toml", "--out", "out", "--jobs", 2], workshop / "out"
    first = cli(*command)
    assert (first.code, "Crash on MazeClassic-v0 failed" in first.err) == (1, True)
    assert "ended with code 9" in open_page(out / "report.html").inner_text(".entry.warning")
    finished = {path: path.stat().st_mtime_ns for path in out.glob("jobs/*/result.json")}
    assert len(finished) == 3

    (workshop / "mended").touch()
    second = cli(*command)
    assert (second.code, "4 jobs done, 3 of them earlier" in second.out) == (0, True)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}

    rows = {
        (r["agent"], r["play"]): r
        for r in json.loads((out / "results.json").read_text())["summary"]
    }
    assert (rows["optimal", "greedy"]["ratio"], rows["optimal", "greedy"]["ratio_interval"]) == (
        1,
        None,
    )
    trained = rows[HOSTILE, "sampled"]
    assert (trained["seeds"], trained["exact"], rows[HOSTILE, "greedy"]["exact"]) == (
        [0, 1],
        False,
        True,
    )
    assert trained["ratio_interval"] == pytest.approx(
        np.clip(stats.ttest_1samp(trained["ratios"], 0).confidence_interval(), 1, 30 / 7.5)
    )

    with (out / "results.csv").open(encoding="utf-8", newline="") as file:
        assert [row["agent"] for row in csv.DictReader(file)].count(f"'{HOSTILE}") == 4
    assert r"\<script\>" in (out / "results.md").read_text(encoding="utf-8")
    page = open_page(out / "report.html", width=390)
    assert page.title() == page.inner_text("h1") == HOSTILE
    assert page.locator(".entry", has_text="script").locator("text=two seeds").count() == 2
    assert page.locator("script").count() == 0
    assert page.evaluate("document.images[0].naturalWidth") > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    link = page.locator("details", has_text="by chance").last.locator("a").last
    worst = open_page(out / link.get_attribute("href"))
    assert worst.locator("#episode option").count() == 3
    assert worst.inner_text(".board h2") == f"{HOSTILE}, seed 1"
    assert worst.inner_text("#preface b") == f"{HOSTILE} on MazeClassic-v0, seed 1, by chance."
    assert worst.locator("#preface a").evaluate("it => it.href") == page.url
    timeline, controls = (worst.locator(s).bounding_box() for s in (".timeline", ".controls"))
    assert timeline["y"] + timeline["height"] <= controls["y"]


@pytest.mark.heavy
def test_a_cluster_with_no_shared_folder_survives_a_killed_worker(workshop, data, tiny_config):
    import distributed

    shutil.copytree(data / "run-format-1", "run")
    shutil.copy(tiny_config(), "tiny.toml")
    (workshop / "suite.toml").write_text(
        "envs = [{ env = 'MazeClassic-v0', options = { max_episode_steps = 30 } }]\nepisodes = 36\n"
        "agents = ['my_policies:Stall', 'run', { config = 'tiny.toml' }]"
    )
    (workshop / "elsewhere").mkdir()
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    with ExitStack() as stack:

        def start(*arguments, cwd="elsewhere"):
            environment = os.environ | {"PYTHONPATH": str(workshop)}
            process = subprocess.Popen([sys.executable, "-m", *arguments], cwd=cwd, env=environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        def read_when_written(name):
            for _ in range(1200):
                if (workshop / name).exists() and (text := (workshop / name).read_text()):
                    return text
                time.sleep(0.1)
            pytest.fail(f"{name} never appeared")

        start("dask", "scheduler", *local, "--port", "0", "--scheduler-file", workshop / "address")
        address = json.loads(read_when_written("address"))["address"]
        workers = [
            start("dask", "worker", address, *local, "--no-nanny", "--nthreads", "1")
            for _ in range(2)
        ]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        arguments = ["benchmark", "suite.toml", "--out", "out", "--scheduler", address]
        sweep = start("cylinder_agents.cli", *arguments, cwd=workshop)
        stalled = {
            parent.pid for parent in psutil.Process(int(read_when_written("worker"))).parents()
        }
        for name in ("tiny.toml", "run/best.safetensors"):  # the jobs must carry these
            (workshop / name).unlink()
        next(worker for worker in workers if worker.pid in stalled).kill()
        assert sweep.wait(timeout=200) == 0

    results = json.loads((workshop / "out" / "results.json").read_text())
    greedy = {row["agent"]: row["ratio"] for row in results["summary"] if row["play"] == "greedy"}
    assert (greedy["my_policies:Stall"], greedy["run"], results["failures"]) == (1, 1, [])
    assert len(list(workshop.glob("out/jobs/tiny-*/run/best.safetensors"))) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("envs = ['Maze-v0']\nagent = ['random']", "key 'agent'. Did you mean 'agents'"),
        ("envs = ['Maze']\nagents = ['random']", "env id 'Maze'. Did you mean 'Maze-v0'"),
        ("envs = ['Maze-v0']\nagents = ['randon']", "agent 'randon'. Did you mean 'random'"),
        ("envs = ['Maze-v0']\nagents = ['greedy']", "'greedy' plays none of the suite's envs"),
        ("envs = ['Maze-v0']\nagents = ['random', 'random']", "'random' is listed twice"),
        ("envs = ['Maze-v0']\nagents = [{ name = 'x' }]", "either agent, to score it, or config"),
        (
            "envs = ['Maze-v0']\nagents = [{ agent = 'random', options = { start_cells = [3] } }]",
            "'random' brings its own start_cells",
        ),
        ("envs = []\nagents = ['random']", "envs is .*at least 1 item"),
    ],
)
def test_a_bad_suite_is_refused(tmp_path, text, message):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(CylinderError, match=message):
        load_suite(tmp_path / "suite.toml")
