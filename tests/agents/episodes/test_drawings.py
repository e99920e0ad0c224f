import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cylinder_agents import record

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
