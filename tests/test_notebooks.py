"""What a notebook's user gets: results in cells, and the two lessons."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from cylinder_agents import diagnose, evaluate, export, record, render, solve
from cylinder_envs import read_episodes

LESSONS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))


def test_results_display_in_a_cell_and_names_stay_text(open_page, tmp_path):
    def shown(result):
        Path("cell.html").write_text(f"<meta charset=utf-8>{result._repr_html_()}", "utf-8")
        return open_page(tmp_path / "cell.html")

    def player(seen):
        return np.full(len(seen), 2)

    player.__name__ = HOSTILE
    assert "7.5000" in shown(evaluate("MazeClassic-v0", player)).inner_text("table")
    assert "4 1 4 2 3 1" in shown(solve("LadderClassic-v0")).inner_text("table")
    found = diagnose("MazeClassic-v0", "optimal", gamma=0.9)
    assert "optimal on MazeClassic-v0" in shown(found).frames[1].inner_text("h1")

    record("MazeClassic-v0", "omniscient", "a.jsonl", start=18)
    fields = json.loads(Path("a.jsonl").read_bytes())
    Path("a.jsonl").write_text(json.dumps(fields | {"player": HOSTILE}))
    page = shown(next(read_episodes("a.jsonl")))
    assert (page.locator("svg").count(), page.inner_text("b").startswith(HOSTILE)) == (4, True)
    review = shown(render("a.jsonl")).frames[1]
    review.click("#forward")
    assert review.inner_text(".verdict").startswith("Move 2")


def test_render_and_export_write_what_the_commands_do(cli):
    record("Maze-v0", "wall-follower", "a.jsonl", max_episode_steps=3)
    cli("render", "a.jsonl", "--out", "b.png", "--moves", "0,3")
    assert render("a.jsonl", "a.png", moves="0,3").read_bytes() == Path("b.png").read_bytes()
    cli("export", "a.jsonl", "--out", "b.npz", "--flat", "--set", "reward=sparse")
    done = export("a.jsonl", flat=True, reward="sparse")
    with np.load(done.out) as ours, np.load("b.npz") as theirs:
        np.testing.assert_equal(dict(ours), dict(theirs))
    assert (done.out.name, done.steps) == ("a.npz", 3)


@pytest.mark.heavy
@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_the_lessons_run_and_draw(lesson):
    import nbclient
    import nbformat

    shutil.copytree(lesson.parents[1] / "docs" / "examples", "docs/examples")
    Path("notebooks").mkdir()
    done = nbclient.execute(nbformat.read(lesson, as_version=4), cwd="notebooks")
    kinds = {kind for c in done.cells for o in c.get("outputs", ()) for kind in o.get("data", ())}
    assert {"text/html", "image/png"} <= kinds
