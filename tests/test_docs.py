import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import typer

from cylinder_agents import GroundTruth, record, solve
from cylinder_agents.benchmark.suite import Suite
from cylinder_agents.cli import app
from cylinder_agents.core.task import Task
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.training import check
from cylinder_envs import read_episodes
from cylinder_envs.registry import options_of

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
SHARED = {"reward", "sticky", "show_pressed"}


def blocks(language):
    return [
        pytest.param(block, id=f"{path.stem}-{number}")
        for path, text in PAGES.items()
        for number, block in enumerate(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))
        if "make_gymnax" not in block  # tests/with_jax runs those
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("text", blocks("toml"))
def test_toml_examples_are_valid(text):
    values = {"name": "example"} | tomllib.loads(text)
    if "envs" in values:
        Suite.read(values)
    else:
        check(Config.read({"env": "Maze-v0", "steps": 1} | values))


@pytest.mark.parametrize("script", blocks("sh"))
def test_commands_in_examples_parse(script):
    commands = typer.main.get_command(app).commands
    for line in re.findall(r"cylinder-gym (.*)", script):
        name, *arguments = shlex.split(line.removeprefix("--game jugs "), comments=True)
        commands[name].make_context(name, arguments)


def test_the_reference_lists_every_public_name():
    _, *sections = PAGES[ROOT / "docs" / "python.md"].split("\n## ")
    listed = {part.split()[0]: set(re.findall(r"^\| `(\w+)`", part, re.M)) for part in sections}
    modules = ("cylinder_agents", "cylinder_envs", "cylinder_envs.ladder")
    public = {name: set(import_module(name).__all__) for name in modules}
    public["cylinder_agents"].add("DiagnosisCallback")
    assert listed == public


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for link in re.findall(r'(?:\]\(|src=")(?!https:)([^)"]+)', text):
            file, _, anchor = link.partition("#")
            target = (path.parent / file).resolve() if file else path
            assert target.exists(), link
            if anchor:
                headings = re.findall(r"^#+ (.*)", PAGES[target], re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], link


def test_the_readmes_score_is_what_the_command_prints(cli):
    shown = re.search(
        r"\$ cylinder-gym (evaluate .*?)\n(.*?)```", PAGES[ROOT / "README.md"], re.DOTALL
    )
    assert cli(*shown[1].split()).out.startswith(shown[2])


def test_each_games_page_has_its_ids_limits_and_options(env_id):
    page = PAGES[ROOT / "docs" / ("ladder.md" if env_id.startswith("Ladder") else "maze.md")]
    task = Task.of(env_id)
    assert re.search(rf"^\| {env_id} \|.*\| {task.move_limit} \|", page, re.MULTILINE)
    assert all(f"| `{name}` |" in page for name in set(options_of(env_id)) - SHARED)
    assert all(f"| `{name}` |" in PAGES[ROOT / "docs" / "environments.md"] for name in SHARED)


@pytest.mark.parametrize(("name", "page"), [("Ladder-v0", "ladder.md"), ("Maze-v0", "maze.md")])
@pytest.mark.parametrize("observation", ["features", "raw", "index", "pixels"])
def test_the_documented_spaces_are_the_real_ones(name, page, observation):
    space = gymnasium.make(f"Cylinder/{name}", observation=observation).observation_space
    written = str(space) if observation == "index" else f"{space.shape}, {space.dtype})"
    assert re.search(
        rf"\| `{observation}` \| `[^`]*{re.escape(written)}`", PAGES[ROOT / "docs" / page]
    )


def sizes():
    table = PAGES[ROOT / "docs" / "environments.md"].partition("## Sizes")[2]
    for env, settings, *figures in re.findall(r"^\| (\S+-v0) \|" + r" ?(.*?) \|" * 5, table, re.M):
        options = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", settings)}
        marks = [pytest.mark.heavy] * (len(figures[0]) > 3)
        yield pytest.param(env, options, figures, marks=marks, id=f"{env}-{figures[0]}")


@pytest.mark.parametrize(("env", "options", "figures"), list(sizes()))
def test_the_table_of_sizes_is_true(env, options, figures):
    found = solve(env, **options)
    assert figures == [
        f"{len(GroundTruth(env, **options)):,}",
        f"{found.starts:,}",
        f"{found.optimal_moves:.3f}" if found.optimal_moves else "unknown",
        f"{found.omniscient_moves:.3f}" if env.startswith("Maze") else "",
    ]


def belief_settings():
    table = PAGES[ROOT / "docs" / "maze.md"].partition("## Studying beliefs")[2]
    rows = re.findall(r"^\| (\S+-v0) \|" + r" ?(.*?) \|" * 3, table, re.M)
    assert rows
    for number, (env, settings, *figures) in enumerate(rows):
        options = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", settings)}
        yield pytest.param(env, options, figures, marks=[pytest.mark.heavy] * (number > 0))


@pytest.mark.parametrize(("env", "options", "figures"), list(belief_settings()))
def test_the_table_of_beliefs_is_true(env, options, figures, tmp_path):
    truth, possible = GroundTruth(env, **options), []
    for row in truth.starts:
        file = tmp_path / f"{row}.jsonl"
        record(env, "optimal", file, start=truth.state_at(row), **options)
        (episode,) = read_episodes(file)
        possible.extend(np.count_nonzero(truth.beliefs(episode), axis=1))
    assert figures == [f"{np.mean(np.array(possible) > 1):.1%}", f"{np.mean(possible):.2f}"]


def test_the_tutorials_short_run_leaves_something_to_find(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^cylinder-gym (.*)", PAGES[ROOT / "docs" / "tutorial.md"], re.M)
    train, score = (line.split() for line in lines if line.startswith(("train", "evaluate")))
    cli(*train)
    assert cli(*score, "--json").json()["ratio"] > 1.2
