"""The review page, in headless Chromium."""

import json

import pytest

from cylinder_agents import record, solve
from cylinder_agents.episodes import review
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode, EpisodeWriter
from cylinder_envs.registry import make_game

HOSTILE = "</script><img src=x onerror=alert(1)> & é"


@pytest.fixture
def page_of(cli, open_page, tmp_path):
    def render(file, *options, width=1200):
        assert cli("render", file, "--out", tmp_path / "review.html", *options).code == 0
        return open_page(tmp_path / "review.html", width)

    return render


@pytest.fixture
def blunder(tmp_path):
    """The shortest win with a refused key in second place, and then another game."""
    game, writer = make_game("LadderClassic-v0"), EpisodeWriter(tmp_path / "mine.jsonl")
    writer.write(
        Episode("LadderClassic-v0", HOSTILE, Trail(game, game.deal(0), [4, 4, 1, 4, 2, 3, 1]))
    )
    writer.write(
        Episode("LadderClassic-v0", HOSTILE, Trail(game, game.read_start("143.4398"), [3]))
    )
    return tmp_path / "mine.jsonl"


def shown_move(page):
    return int(page.locator(".picture text", has_text="move ").first.text_content().split()[1])


def test_keys_clicks_and_the_scrubber_move_through_a_game(page_of, blunder):
    page = page_of(blunder)
    for key, move in [
        ("ArrowRight", 1),
        ("End", 7),
        ("ArrowRight", 7),
        ("ArrowLeft", 6),
        ("Home", 0),
        ("m", 1),
    ]:
        page.keyboard.press(key)
        assert shown_move(page) == move
    for button, move in [
        ("#forward", 2),
        ("#last", 7),
        ("#back", 6),
        ("#first", 0),
        (".timeline span >> nth=4", 4),
    ]:
        page.click(button)
        assert shown_move(page) == move
    page.click("#scrub", position={"x": 1, "y": 10})
    assert shown_move(page) == 0

    page.clock.install()
    page.click("#play")
    page.clock.run_for(1300)
    page.keyboard.press("Space")
    paused_at = shown_move(page)
    page.clock.run_for(5000)
    assert (shown_move(page), page.inner_text("#play")) == (paused_at, "Play")
    assert paused_at >= 2

    page.keyboard.press("ArrowDown")
    assert "from 143.4398: unfinished after 1 move." in page.inner_text(".summary")
    page.select_option("#episode", "0")
    assert page.inner_text("h2") == HOSTILE
    assert page.locator("img").count() == 0


def test_every_key_is_costed_and_the_mistake_is_marked(page_of, blunder):
    page = page_of(blunder)
    assert (
        page.locator(".timeline span").evaluate_all("s => s.map(b => b.matches('.mistake'))")
        == [False, True] + [False] * 5
    )
    page.click("#mistake")
    assert "key 4: a mistake that wastes 1 move" in page.inner_text(".verdict")
    game = make_game("LadderClassic-v0")
    costs = [
        1 + solve("Ladder-v0", Trail(game, game.deal(0), [4, key]).state).moves for key in range(5)
    ]
    assert page.locator("tbody td:nth-child(2)").all_inner_texts() == [str(cost) for cost in costs]
    assert page.inner_text(".line").endswith(": 1 4 2 3 1")


def test_two_agents_side_by_side_and_on_a_phone(page_of, cli, tmp_path):
    for agent, seed in (("wall-follower", 0), ("optimal", 0), ("random", 5)):
        record("Maze-v0", agent, tmp_path / agent, episodes=2, seed=seed)
    for width, is_beside in ((1200, True), (360, False)):
        page = page_of(tmp_path / "wall-follower", "--versus", tmp_path / "optimal", width=width)
        page.keyboard.press("ArrowDown")
        assert page.locator("h2").all_inner_texts() == ["wall-follower", "optimal"]
        assert "Mistakes: 0" in page.locator(".summary").last.inner_text()
        left, right = (board.bounding_box() for board in page.locator("section").all())
        assert (left["y"] == right["y"]) == is_beside
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    apart = cli(
        "render",
        tmp_path / "optimal",
        "--versus",
        tmp_path / "random",
        "--out",
        tmp_path / "a.html",
    )
    assert "same env and start" in apart.err


def test_the_maze_shows_where_the_player_could_be(page_of, tmp_path):
    record("Maze-v0", "optimal", tmp_path / "a", start=54)
    page = page_of(tmp_path / "a")
    possible = page.locator('.picture rect[fill="#F7D48A"]')
    assert possible.count() == "66C36CA67".count("6")  # the cells of row 6 that look like cell 54
    assert "what the player could know" in page.inner_text(".judge")
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    assert possible.count() == 1

    record("MazeRandom-v0", "explorer", tmp_path / "b")
    assert "omniscient distance" in page_of(tmp_path / "b").inner_text(".judge")


def test_a_page_holds_what_fits_and_what_comes_before_damage(cli, blunder, tmp_path, monkeypatch):
    out = tmp_path / "a.html"
    with monkeypatch.context() as patch:
        patch.setattr(review, "MAX_POSITIONS", 9)
        assert "go on with --episode 2" in cli("render", blunder, "--out", out).out
    with blunder.open("a") as file:
        file.write('{"format": 1, "env')
    done = cli("render", blunder, "--out", out)
    assert (done.code, "line 3" in done.err, "holds the 2 episodes" in done.err) == (1, True, True)
    data = (
        out.read_text(encoding="utf-8").split('type="application/json">')[1].split("</script>")[0]
    )
    assert json.loads(data)["listed"] == 2
