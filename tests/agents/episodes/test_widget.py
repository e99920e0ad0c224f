"""The buttons that `play` gives a notebook."""

import re
import socket
import subprocess
import sys
import time
from html import unescape
from pathlib import Path

import gymnasium
import pytest

from cylinder_agents import play, solve
from cylinder_agents.episodes import logbook
from cylinder_envs import CylinderError, read_episodes
from cylinder_envs.support.locks import exclusive

pytestmark = pytest.mark.usefixtures("empty_folder")

LEFT, DOWN, UP = "5 (left)", "6 (down)", "7 (up)"


def click(widget, *labels):
    """Gives all that the widget then says."""
    _, keys, others, *remarks = widget.children
    buttons = {button.description: button for button in keys.children + others.children}
    for label in labels:
        buttons[label].click()
    return unescape(" ".join(re.sub("<.*?>", " ", "".join(r.value for r in remarks)).split()))


def picture(widget):
    return widget.children[0].value


def saved(path="a.jsonl"):
    return [(episode.player, episode.trail.actions) for episode in read_episodes(path)]


def test_the_buttons_undo_hint_and_record():
    game = play("LadderClassic-v0", record="a.jsonl", name="Me")
    assert "MK-61" not in picture(game)  # its keys could not be pressed
    assert "no move to take back" in click(game, "Undo")
    assert click(game, "0", "Undo", "Hint").startswith("Game 1, move 0. Hint: 4.")
    assert saved() == []
    said = click(game, *"414231", "0", "Stop")
    assert said.startswith("You won in 6 moves (hints: 1, undos: 1). Perfect play takes 6")
    assert said.endswith(f"Saved in {Path('a.jsonl').resolve()}.")
    assert saved() == [("Me, with help", [4, 1, 4, 2, 3, 1])]


def test_the_maze_is_drawn_counts_a_bump_and_keeps_its_map_until_the_end():
    one, other = (play("Maze-v0", start=cell) for cell in (54, 55))  # they look alike
    assert picture(one).startswith("<svg")
    for move in (1, 2):
        assert click(one, LEFT) == click(other, LEFT) == f"Game 1, move {move}. Left: blocked."
    assert picture(one) == picture(other)
    click(one, "Stop"), click(other, "Stop")
    assert picture(one) != picture(other)


def test_a_slip_is_told():
    game = play("MazeClassic-v0", start=76, seed=0, sticky=0.9)
    assert click(game, UP, LEFT).endswith("The choice was left, but up stuck. Up.")


def test_new_games_have_the_starts_that_an_env_would_draw():
    game, env = play("Maze-v0", seed=3, record="a.jsonl"), gymnasium.make("Cylinder/Maze-v0")
    assert click(game, UP, "New game", UP, "Stop", "New game", UP).startswith("Game 3, move 1.")
    drawn = [env.reset(seed=seed) and env.unwrapped.state for seed in (3, None, None)]
    assert [episode.trail.states[0] for episode in read_episodes("a.jsonl")] == drawn


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252"])
def test_a_cell_that_is_run_again_adds_to_its_file(encoding):
    file = Path("a.jsonl")
    first = play("Maze-v0", start=54, record=file, name="Jose")
    click(first, UP)
    file.write_text(file.read_text().strip(), encoding)  # as an editor may leave it
    second = play("Maze-v0", start=54, record=file, name="José")
    click(second, DOWN), click(first, LEFT), click(second, UP)
    assert saved() == [("Jose", [2, 0]), ("José", [1, 2])]

    third = play("Maze-v0", start=54, record=file, overwrite=True)
    assert len(saved()) == 2
    click(third, LEFT, "New game", UP)
    assert saved() == [("human", [0]), ("human", [2])]


def test_a_path_that_cannot_keep_the_games_is_refused_at_the_start(monkeypatch):
    Path("notes.txt").write_text("mine")
    Path("folder").mkdir()
    for path, cause in (
        ("notes.txt", "line 1.*choose another name"),
        ("notes.txt/a.jsonl", "notes.txt is not a folder"),
        ("folder", "Cannot write"),
        ("a" * 300, "Cannot write"),
        (3, "record must be one path"),
    ):
        with pytest.raises(CylinderError, match=cause):
            play("Maze-v0", record=path)
    monkeypatch.setattr(logbook, "MAX_BYTES", 3)
    with pytest.raises(CylinderError, match="limit of 3 bytes"):
        play("Maze-v0", record="notes.txt")
    assert Path("notes.txt").read_text() == "mine"


def test_games_that_could_not_be_saved_are_kept_until_they_can():
    game = play("Maze-v0", start=54, record="a.jsonl")
    with exclusive("a.jsonl"):
        assert "Not saved. Another command is writing" in click(game, UP, "New game", DOWN)
    assert "Saved in" in click(game, "Save again")
    assert saved() == [("human", [2]), ("human", [1])]


@pytest.mark.heavy
@pytest.mark.filterwarnings("default")
def test_the_buttons_work_in_a_real_browser(browser, tmp_path, monkeypatch):
    import nbformat
    from playwright.sync_api import expect

    for name in ("JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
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
            for label in ("New game", "0"):
                page.get_by_role("button", name=label, exact=True).click()
            expect(page.get_by_text("Game 2, move 1.")).to_be_visible(timeout=60_000)
        finally:
            server.terminate()
    assert [episode.outcome for episode in read_episodes("a.jsonl")] == ["won", "unfinished"]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
