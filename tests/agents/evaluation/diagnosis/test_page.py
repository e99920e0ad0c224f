"""A diagnosis's figures show its numbers, and its page reads well whatever is absent."""

import base64
import io
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.quiver import Quiver
from PIL import Image

from cylinder_agents import diagnose
from cylinder_agents.evaluation.diagnosis.wording import percent
from cylinder_envs import CylinderError

VALUES = {"values_by_distance", "policy_value_map", "policy_map"}
ESTIMATES = {"calibration", "estimate_map", "error_map"}
LOSS = {"optimal_value_map", "loss_by_distance", "loss_by_cell", "loss_map"}


def downwards(seen):
    return np.tile([0, 7.0, 0, 0], (len(seen), 1))


@pytest.fixture(scope="module")
def stuck():
    return diagnose("Maze-v0", q=downwards, gamma=1)


def without_grid(found):
    return replace(found, pictured=replace(found.pictured, grid=None))


def test_the_figures_show_the_numbers():
    # Pressing down for ever is worth -1 / (1 - gamma) from everywhere.
    found, settings = diagnose("Maze-v0", q=downwards, gamma=0.9), dict(matplotlib.rcParams)
    axes = {name: figure.axes[0] for name, figure in found.figures().items()}
    assert set(axes) == VALUES | ESTIMATES | LOSS
    assert np.allclose(axes["calibration"].collections[0].get_offsets(), [7, -10])
    assert np.allclose(axes["calibration"].lines[0].get_xydata(), [7, -10])
    lines = {line.get_label(): line.get_ydata() for line in axes["values_by_distance"].lines}
    assert np.allclose(lines["estimate"], 7)
    assert np.allclose(lines["own play"], -10)
    bars = axes["loss_by_cell"].patches
    assert sum(bar.get_height() for bar in bars) == pytest.approx(found.gap)

    errors = axes["error_map"].collections[0].get_array()
    assert errors.mask[:5].all()  # it starts in the last four rows
    assert np.allclose(errors[5:], 17)
    assert axes["error_map"].yaxis_inverted()
    (arrows,) = [c for c in axes["policy_map"].collections if isinstance(c, Quiver) and c.N]
    assert (arrows.N, (arrows.U == 0).all(), (arrows.V > 0).all()) == (36, True, True)
    assert dict(matplotlib.rcParams) == settings


def test_a_map_without_arrows_names_the_keys():
    found = diagnose("Ladder-v0", q=lambda seen: np.eye(5)[[3] * len(seen)], gamma=0.9, speed_sum=1)
    axes = found.figures()["policy_map"].axes[0]
    assert {text.get_text() for text in axes.texts} == {"3"}
    assert [label.get_text() for label in axes.get_yticklabels()] == ["4", "3", "2", "1"]


@pytest.mark.parametrize(
    ("env", "agent", "options", "names", "words"),
    [
        ("Maze-v0", "optimal", {}, VALUES | {"optimal_value_map"}, "wastes no move"),
        pytest.param(
            "Maze-v0",
            "pretrained",
            {},
            VALUES | ESTIMATES | {"optimal_value_map"},
            "shaped reward",
            marks=pytest.mark.heavy,
        ),
        ("MazeRandom-v0", "explorer", {"episodes": 4}, VALUES | LOSS, "a bound, not the optimum"),
    ],
    ids=["no loss or estimates", "two rewards", "a bound"],
)
def test_what_is_absent_is_left_out(tmp_path, env, agent, options, names, words):
    found = diagnose(env, agent, **options)
    assert set(found.figures()) == names
    without_grid(found).save(tmp_path / "a.html")
    text = (tmp_path / "a.html").read_text("utf-8")
    assert words in text
    assert [part for part in (">None<", ">nan<", "<h2>Maps") if part in text] == []


def test_the_page_fits_follows_the_theme_and_keeps_text_as_text(stuck, tmp_path, open_page):
    name = "<script>alert(1)</script>$\\x$" + "n" * 80
    replace(stuck, agent=name, notes=[name], options={"a": name}).save(tmp_path / "a.html")
    page = open_page(tmp_path / "a.html", width=360)
    assert page.inner_text("body").count(name) == 3
    assert page.locator("script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("figure figcaption").count() == len(VALUES | ESTIMATES | LOSS)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for theme, paper_is_light in (("light", True), ("dark", False)):
        page.emulate_media(color_scheme=theme)
        image = page.locator("#values_by_distance img")
        page.wait_for_function(
            "([image, isLight]) => image.complete && (image.currentSrc == image.src) == isLight",
            arg=[image.element_handle(), paper_is_light],
        )
        shades = np.array(Image.open(io.BytesIO(image.screenshot())).convert("L"))
        svg = base64.b64decode(image.evaluate("image => image.currentSrc").split(",")[1])
        assert (np.median(shades) > 128) == paper_is_light == (b"fill: #1e2227" in svg)


def test_a_page_needs_a_pages_name(stuck, tmp_path):
    with pytest.raises(CylinderError, match=r"\.html"):
        stuck.save(tmp_path / "figures.pdf")


def test_a_share_is_never_rounded_to_all_or_none():
    shares = [0, 1e-5, 0.25, 1 - 1e-5, 1]
    assert [*map(percent, shares)] == ["0.0%", "<0.1%", "25.0%", ">99.9%", "100.0%"]
