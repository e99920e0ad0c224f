"""The ladder's text and pictures at other sizes than the calculator's."""

from itertools import pairwise, product

import pytest

from cylinder_envs.core.trail import Trail
from cylinder_envs.registry import make_game
from cylinder_envs.render import colours
from cylinder_envs.render.shapes import Disc, Rectangle, Text


def played(ring, speeds, coords, tier=1, keys=()):
    start = {"speeds": speeds, "coords": coords, "tier": tier}
    game = make_game("Ladder-v0", {"tiers": len(speeds), "ring": ring, "start": start})
    return game.view(), Trail(game, game.deal(0), keys)


def of_kind(kind, canvas):
    return [shape for shape in canvas.shapes if isinstance(shape, kind)]


def test_the_text_of_a_wide_ring_has_no_calculator():
    view, trail = played(12, [9, 2], [1, 10], keys=[2])
    assert view.text(trail).split("\n") == [
        "roof   _________________________________\\ /",
        "tier 2  .  .  .  .  .  .  .  .  .  . [@] .   speed 1",
        "tier 1  .  .  .  .  .  .  .  .  .  . [ ] .   speed 10",
        "        1  2  3  4  5  6  7  8  9 10 11 12",
        "10-1.11-11   tier 2   moves 1",
        "Key 2. Lined up with the box above: he climbs to tier 2.",
    ]


@pytest.mark.parametrize(("tiers", "ring"), [*product([2, 4, 6], [3, 12]), (5, 7)])
def test_each_box_lies_at_its_labels_and_nothing_leaves_the_picture(tiers, ring):
    coords = [(ring - 1 + 2 * tier) % ring + 1 for tier in range(tiers)]
    view, trail = played(ring, [36] + [0] * (tiers - 1), coords)
    canvas = view.picture(trail)
    texts, (width, height) = of_kind(Text, canvas), canvas.size
    labels = {text.text: text.place for text in texts if text.colour == colours.MUTED}
    boxes = [shape.box for shape in of_kind(Rectangle, canvas) if shape.outline]
    assert [((left + right) / 2, (top + bottom) / 2) for left, top, right, bottom in boxes] == [
        (labels[str(coord)][0], labels[f"tier {tier}"][1]) for tier, coord in enumerate(coords, 1)
    ]
    keys = [text.text for text in texts if text.place[1] == max(t.place[1] for t in texts)]
    assert keys == list(trail.game.keys)
    pips = [disc.centre for disc in of_kind(Disc, canvas) if disc.fill == colours.BLUE]
    assert len({pip for pip in pips if pip[0] < width - 4}) == 36
    for text in texts:
        left = text.place[0] - text.length * {"l": 0, "m": 0.5, "r": 1}[text.align]
        assert 0 < left < left + text.length < width
        assert 0 < text.place[1] < height


@pytest.mark.parametrize("tiers", [2, 6])
def test_a_fast_box_is_seen_to_run_right_and_no_calculator_halts(tiers):
    view, trail = played(3, [35, 1] + [0] * (tiers - 2), [1] * tiers, keys=[2])
    frames = [canvas for canvas, _ in view.animate(trail)]
    captions = [" ".join(text.text for text in of_kind(Text, frame)) for frame in frames]
    assert not any("halts" in caption for caption in captions)
    assert frames[-1].shapes == view.picture(trail).shapes
    lefts = [
        next(shape.box[0] for shape in of_kind(Rectangle, frame) if shape.outline)
        for frame, caption in zip(frames, captions, strict=True)
        if "runs right" in caption
    ]
    lap = 3 * 48
    assert all(0 < (after - before) % lap < lap / 2 for before, after in pairwise(lefts))
