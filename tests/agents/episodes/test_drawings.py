import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from cylinder_agents import record, render
from cylinder_agents.episodes.films import write_film
from cylinder_envs import read_episodes
from cylinder_envs.render.fonts import lettering

pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.fixture
def draw(cli):
    def write(name, moves="0,3"):
        assert cli("render", "a.jsonl", "--out", name, "--moves", moves).code == 0
        return Path(name).read_bytes()

    return write


def pixels(png):
    return Image.open(io.BytesIO(png)).convert("RGB")


def unlike(picture, other):
    """The largest difference in any patch of 6 by 6 pixels, which is about one letter."""
    patches = (np.array(each.crop((0, 0, *other.size)).reduce(6), int) for each in (picture, other))
    return np.abs(next(patches) - next(patches)).max()


@pytest.mark.parametrize(
    "env", [pytest.param("Ladder-v0", marks=pytest.mark.heavy), "MazeTreasure-v0"]
)
def test_an_svg_looks_as_the_png_does(draw, browser, env):
    record(env, "omniscient", "a.jsonl", max_episode_steps=4)
    svg, png = draw("a.svg"), pixels(draw("a.png"))
    page = browser.new_page(viewport={"width": png.width, "height": png.height})
    page.set_content(
        f"<style>body{{margin:0}} svg{{width:100vw;height:100vh}}</style>{svg.decode()}"
    )
    shown = pixels(page.screenshot())
    assert unlike(shown, png) < 50 < unlike(shown, pixels(draw("a.png", "0,4")))
    assert b"<image" not in svg


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs poppler-utils")
def test_a_pdf_looks_as_the_png_does(draw):
    record("Maze-v0", "optimal", "a.jsonl")
    pdf, png = draw("a.PDF"), pixels(draw("a.png"))
    command = ["pdftoppm", "-r", "640", "-png", "a.PDF"]
    shown = pixels(subprocess.run(command, capture_output=True, check=True).stdout).reduce(4)
    assert unlike(shown, png) < 50 < unlike(shown, pixels(draw("a.png", "0,4")))
    assert b"/Subtype /Image" not in pdf


def test_moves_choose_among_the_strips_pictures(draw, cli):
    record("MazeClassic-v0", "optimal", "a.jsonl", start=47)
    assert cli("render", "a.jsonl", "--out", "all.png").code == 0
    whole, some = (
        np.array(pixels(png)) for png in (Path("all.png").read_bytes(), draw("a.png", "4, 5-6"))
    )
    assert np.array_equal(some, whole[-len(some) :, : some.shape[1]])
    for bad in ("7", "3-1", "", "1,,2", "-1", "0-99999999999", "x"):
        assert (
            "0 (the start) to 6" in cli("render", "a.jsonl", "--out", "b.svg", "--moves", bad).err
        )
    assert "needs a strip" in cli("render", "a.jsonl", "--out", "b.gif", "--moves", "1").err
    assert not list(Path().glob("b.*"))


def frames(path):
    with Image.open(path) as gif:
        return [(f.convert("RGB"), f.info["duration"]) for f in ImageSequence.Iterator(gif)]


def test_a_film_of_two_shows_each_as_his_own_film_does(cli):
    record("MazeClassic-v0", "omniscient", "a.jsonl", start=10)
    record(
        "MazeClassic-v0",
        lambda seen: np.ones(len(seen), int),
        "b.jsonl",
        start=10,
        max_episode_steps=3,
    )
    short, long = (frames(render(f"{name}.jsonl", f"{name}.gif")) for name in "ab")
    both = frames(render("a.jsonl", "both.gif", versus="b.jsonl"))
    # The winner's last picture lasts longer than his rival's move, and then he waits.
    moves = [(0, 0), (1, 1), (2, 2), (2, 2), (2, 3), (2, 4)]
    assert [duration for _, duration in both] == [2500, 400, 400, 2100, 400, 4000]
    width, height = short[0][0].size
    for (frame, _), (left, right) in zip(both, moves, strict=True):
        assert unlike(frame, short[left][0]) == 0
        board = frame.crop((frame.width - width, 0, frame.width, height))
        assert unlike(board, long[right][0].crop((0, 0, width, height - 30))) == 0
    assert unlike(board, long[-1][0]) == 0  # with the word that he has not won

    with Image.open(render("a.jsonl", "both.png", versus="b.jsonl", moves="0,2-3")) as strip:
        assert (round(strip.width / 436), round(strip.height / 318)) == (4, 2)
    record("MazeClassic-v0", "omniscient", "c.jsonl", start=18)
    command = ["render", "a.jsonl", "--versus", "c.jsonl"]
    assert "same env and start" in cli(*command, "--out", "c.gif").err
    assert "give --out" in cli(*command).err


@pytest.mark.parametrize("kind", ["png", "svg"])
def test_no_letter_of_a_name_is_an_empty_box(kind):
    record("MazeClassic-v0", "omniscient", "a.jsonl", start=0)
    episode, out = next(read_episodes("a.jsonl")), Path(f"a.{kind}")

    def drawn(name):
        write_film(replace(episode, player=name), out, "0")
        return out.read_bytes()

    names = ["é", "ü", "Ж", "Я", "迷", "宮", "\ud800", "", "$\\x$" * 500]  # boxes would look alike
    assert len(set(map(drawn, names))) == len(names)


def test_a_letter_that_our_font_lacks_comes_from_the_system_or_is_spelt_out(tmp_path, monkeypatch):
    from matplotlib import font_manager

    installed = shutil.copy(font_manager.findfont("STIXGeneral"), tmp_path)
    monkeypatch.setattr(
        font_manager.fontManager, "ttflist", [font_manager.FontEntry(installed, weight=400)]
    )
    assert lettering.__wrapped__("A\u210a") == (Path(installed), "A\u210a")
    assert lettering.__wrapped__("Jose\u0301 迷").text == "José [U+8FF7]"
