import gc
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from cylinder_agents.cli import main
from cylinder_envs.registry import env_specs
from cylinder_envs.support.files import write_bytes

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ["CYLINDER_GYM_QUIET"] = "1"  # or what a test sees would depend on the machine's speed

# These need the environments that scripts/lowest.py and scripts/with_jax.py make.
collect_ignore = ["lowest", "with_jax"]

DATA = Path(__file__).parent / "data"
# The other sizes of ladder are the same game as Ladder-v0, and have tests of their own.
ENV_IDS = [name for name in env_specs() if not re.match("Ladder(Tiny|Small|Large)", name)]


def pytest_configure():
    gc.set_threshold(10_000)  # or Python walks all of torch's and Numba's objects again and again


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["CYLINDER_GYM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    return DATA


@pytest.fixture(params=ENV_IDS)
def env_id(request):
    return request.param


@pytest.fixture(scope="session")
def recorded_moves():
    lines = (DATA / "ladder-moves.jsonl").read_text().splitlines()
    return [SimpleNamespace(**json.loads(line)) for line in lines]


@pytest.fixture
def cli(capsys):
    """Runs the command in this process. Any traceback fails the test."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    """Writes a config that trains in a second or two."""

    # Each checkpoint's diagnosis plays on for as long as the discount counts.
    quick = "n_steps = 16\nbatch_size = 128\nn_epochs = 1\ngamma = 0.7"

    def write(extra="", hyperparameters=quick, steps=1024):
        path = tmp_path_factory.mktemp("config") / "tiny.toml"
        head = f'env = "MazeClassic-v0"\nsteps = {steps}\nn_envs = 16\nevaluations = 4\n'
        head += "options.max_episode_steps = 30\n" * ("options" not in extra)
        path.write_text(f"{head}{extra}\n[hyperparameters]\n{hyperparameters}\n", encoding="utf-8")
        return path

    return write


@pytest.fixture
def steps(monkeypatch, tmp_path_factory):
    """Counts a sweep's trainings and scorings, and runs them here. Those in `failing` fail."""
    from cylinder_agents.benchmark import sweep
    from cylinder_agents.benchmark.job import Outcome
    from cylinder_agents.benchmark.worker import work

    done = Counter()
    done.failing = ()

    def here(jobs, *_, **__):
        for place, job in enumerate(jobs):
            done[kind := "training" if job.config else "scoring"] += 1
            if kind in done.failing:
                yield place, Outcome({}, f"The {kind} broke.")
                continue
            folder = tmp_path_factory.mktemp("job")
            (folder / "job.json").write_text(job.to_json())
            for name, data in job.files.items():
                write_bytes(folder / "agent" / name, data)
            work(folder, made := folder / "made")
            files = filter(Path.is_file, made.rglob("*"))
            yield place, Outcome({f.relative_to(made).as_posix(): f.read_bytes() for f in files})

    monkeypatch.setattr(sweep, "_here", here)
    return done


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None
    )
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Opens a file, and fails the test on any script error or request for something else."""
    faults = []
    context = browser.new_context(offline=True)

    def open_(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or faults.append(r))
        page.goto(path.as_uri())
        return page

    yield open_
    context.close()
    assert faults == []
