"""What a notebook's user gets: results in cells, the buttons, and the two lessons."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from cylinder_agents import diagnose, evaluate, export, play, record, render, solve
from cylinder_envs import CylinderError, read_episodes

LESSONS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))


def click(widget, *labels):
    buttons = {button.description: button for button in widget.children[1].children}
    for label in labels:
        buttons[label].click()
    return widget.children[0].value, widget.children[2].value


def test_the_buttons_undo_hint_and_record():
    game = play("LadderClassic-v0", record="a.jsonl", name="Me")
    assert click(game, "0", "Undo", "Hint")[1] == "Hint: 4."
    _, said = click(game, *"414231", "0", "Stop")
    assert said.startswith("You won in 6 moves (hints: 1, undos: 1).<br>Perfect play takes 6")
    (episode,) = read_episodes("a.jsonl")
    assert (episode.player, episode.trail.actions) == ("Me, with help", [4, 1, 4, 2, 3, 1])
    with pytest.raises(CylinderError, match="already exists"):
        play("LadderClassic-v0", record="a.jsonl")


def test_the_maze_keeps_its_map_until_the_end():
    one, other = (play("Maze-v0", start=cell) for cell in (54, 55))  # they look alike
    assert click(one) == click(other)
    assert click(one, "Stop")[0] != click(other, "Stop")[0]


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


@pytest.mark.heavy
@pytest.mark.filterwarnings("default")
def test_the_buttons_work_in_a_real_browser(browser):
    import nbformat
    from playwright.sync_api import expect

    code = (
        "from cylinder_agents import play\nplay('LadderTiny-v0', start='13.14', record='a.jsonl')"
    )
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), "a.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = ["voila", "a.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", f"--port={port}"]
    with subprocess.Popen([sys.executable, "-m", *serve]) as server:
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.2)
            page = browser.new_page()
            page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
            page.goto(f"http://127.0.0.1:{port}")
            keys = solve("LadderTiny-v0", start="13.14").keys
            for label in ("0", "Undo", *keys):
                page.get_by_role("button", name=label, exact=True).click(timeout=90_000)
            expect(page.get_by_text(f"You won in {len(keys)} moves")).to_be_visible(timeout=60_000)
            page.screenshot(path="won.png")
        finally:
            server.terminate()
    assert next(read_episodes("a.jsonl")).outcome == "won"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
