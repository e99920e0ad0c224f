"""The review page, in headless Chromium."""

import json
import shlex
from itertools import product

import gymnasium
import pytest

from cylinder_agents import record, solve
from cylinder_agents.episodes import review
from cylinder_envs import RecordEpisodes, TextPlay
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode, EpisodeWriter
from cylinder_envs.maze.layout import SHIPPED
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


def place(page):
    return int(page.locator(".board").first.get_attribute("data-place"))


def test_keys_clicks_and_the_timeline_move_through_a_game(page_of, blunder):
    page = page_of(blunder)
    keys = ["ArrowRight", "End", "ArrowRight", "ArrowLeft", "Shift+M", "Home", "m", "ArrowDown"]
    assert [page.keyboard.press(key) or place(page) for key in keys] == [1, 7, 7, 6, 1, 0, 1, 1]
    buttons = ["#forward", "#last", "#back", "#earlier", "#first", ".timeline span >> nth=4"]
    assert [page.click(button) or place(page) for button in buttons] == [2, 7, 6, 1, 0, 4]
    page.focus("#back")
    page.keyboard.press("Space")
    assert (place(page), page.inner_text("#play")) == (3, "Play")

    page.click("#first")
    page.clock.install()
    page.select_option("#speed", label="3×")  # noqa: RUF001
    page.click("#play")
    page.clock.run_for(700)
    page.keyboard.press("Space")
    paused_at = place(page)
    page.clock.run_for(5000)
    assert (place(page), page.inner_text("#play")) == (paused_at, "Play")
    assert paused_at >= 2

    page.keyboard.press("n")
    assert "from 143.4398: unfinished after 1 move." in page.inner_text(".summary")
    page.select_option("#episode", "0")
    assert page.inner_text("h2") == HOSTILE
    assert page.locator("img").count() == 0


def test_every_key_is_costed_and_the_mistake_is_marked(page_of, blunder, cli):
    page = page_of(blunder)
    bars = page.locator(".timeline span").evaluate_all("s => s.map(b => b.matches('.mistake'))")
    assert bars == [False, True] + [False] * 6
    assert "Perfect play takes 6. His 1 mistake wasted 1 move." in page.inner_text(".summary")
    assert page.locator("#episode option").first.inner_text().endswith("7 moves, 1 mistake")
    crosses = page.locator('.picture path[stroke="#D55E00"][stroke-width="5"]')
    assert crosses.count() == 0
    page.click("#mistake")
    assert "Move 2 is key 4: a mistake that wastes 1 move" in page.inner_text(".verdict")
    assert crosses.count() == 2
    game = make_game("LadderClassic-v0")
    costs = [
        1 + solve("Ladder-v0", Trail(game, game.deal(0), [4, key]).state).moves for key in range(5)
    ]
    assert page.locator(".costs b").all_inner_texts() == [str(cost) for cost in costs]
    assert page.inner_text(".line").endswith(": 1 4 2 3 1")

    page.click(".timeline span >> nth=5")  # above tier 1, which a display leaves out
    assert cli(*shlex.split(page.inner_text("code"))[1:], "--json").json()["moves"] == 2


def test_a_mistake_on_the_first_move_is_found(page_of, tmp_path):
    game = make_game("MazeClassic-v0")
    episode = Episode("MazeClassic-v0", "me", Trail(game, game.read_start(9), [1, 2, 1]))
    EpisodeWriter(tmp_path / "a").write(episode)
    page = page_of(tmp_path / "a")
    assert [page.click("#mistake") or place(page) for _ in range(2)] == [0, 2]
    assert page.is_disabled("#mistake")


def test_back_a_reload_and_a_link_keep_the_place(page_of, tmp_path):
    for agent in ("wall-follower", "optimal"):
        record("Maze-v0", agent, tmp_path / agent, episodes=5)
    page = page_of(tmp_path / "wall-follower", "--versus", tmp_path / "optimal")

    def shown():
        names = page.locator("h2").all_inner_texts()
        return page.input_value("#episode"), place(page), names, page.inner_html(".picture")

    page.select_option("#rival", "")
    page.select_option("#episode", "3")
    page.click("#forward")
    before, link = shown(), page.get_attribute("#link", "href")
    assert before[:3] == ("3", 1, ["wall-follower"])
    page.goto("data:text/plain,elsewhere")
    page.go_back()
    assert shown() == before
    page.reload()
    assert shown() == before
    page.keyboard.press("p")
    page.evaluate("link => { location.hash = link }", link)
    page.wait_for_function("() => document.getElementById('episode').value === '3'")
    assert shown() == before


@pytest.mark.parametrize("env", ["LadderSmall-v0", "MazeTreasure-v0"])
def test_a_position_fits_the_screen_with_its_costs(page_of, tmp_path, env):
    for agent in ("random", "optimal"):
        record(env, agent, tmp_path / agent, max_episode_steps=9)
    page = page_of(tmp_path / "random", "--versus", tmp_path / "optimal")
    for rival, (width, height) in product(["1", ""], [(390, 720), (1280, 800), (1366, 657)]):
        page.set_viewport_size({"width": width, "height": height})
        page.select_option("#rival", rival)
        controls = page.locator(".controls").bounding_box()
        assert controls["y"] + controls["height"] <= height + 1
        for part in (".picture", ".verdict", ".costs", ".timeline"):
            box = page.locator(part).first.bounding_box()
            assert box["y"] + box["height"] <= controls["y"], (part, rival, width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert min(text.bounding_box()["height"] for text in page.locator("svg text").all()) > 9
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 28)"


def test_no_rival_is_dropped_in_silence(page_of, cli, tmp_path, monkeypatch):
    for name, agent, episodes, seed in (
        ("a", "optimal", 5, 0),
        ("b", "random", 4, 0),
        ("c", "random", 1, 5),
    ):
        record(
            "Maze-v0", agent, tmp_path / name, episodes=episodes, seed=seed, max_episode_steps=60
        )
    command = ["render", tmp_path / "a", "--out", tmp_path / "a.html", "--versus"]
    assert "has no rival for 1 of them" in cli(*command, tmp_path / "b").out
    assert "same env and start" in cli(*command, tmp_path / "c").err
    monkeypatch.setattr(review, "MAX_POSITIONS", 130)
    assert (
        "episodes 1 to 2. No more fit: go on with --episode 3" in cli(*command, tmp_path / "b").out
    )
    page = page_of(tmp_path / "a", "--versus", tmp_path / "b")
    page.keyboard.press("n")
    assert page.locator("h2").all_inner_texts() == ["optimal", "random"]
    one, other = (
        bars.first.bounding_box()
        for bars in (b.locator("span") for b in page.locator(".timeline").all())
    )
    assert one["width"] == pytest.approx(other["width"], abs=0.1)


def test_the_maze_shows_what_the_player_cannot_rule_out(page_of, tmp_path):
    record("Maze-v0", "optimal", tmp_path / "a", start=54)
    page = page_of(tmp_path / "a")
    possible = page.locator('.picture rect[fill="#F7D48A"]')
    assert possible.count() == "66C36CA67".count("6")  # the cells of row 6 that look like cell 54
    assert "what the player could know: the layout" in page.inner_text(".judge")
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    assert possible.count() == 1

    record("MazeTreasure-v0", "optimal", tmp_path / "b", start=54)
    dead_ends = sum(int(digit, 16).bit_count() == 3 for digit in SHIPPED)
    assert page_of(tmp_path / "b").locator('polygon[fill="#ECEAE2"]').count() == dead_ends
    record("MazeRandom-v0", "explorer", tmp_path / "c")
    assert "omniscient distance" in page_of(tmp_path / "c").inner_text(".judge")
    record("Maze-v0", "omniscient", tmp_path / "d")
    assert "with all in sight" in page_of(tmp_path / "d").inner_text(".judge")


@pytest.mark.parametrize(
    ("env", "sticky", "causes"),
    [
        ("LadderTiny-v0", 0, [[], []]),
        ("LadderTiny-v0", 0.5, [[], ["cannot stick"]]),
        ("MazeRandom-v0", 0, [[], []]),
        ("MazeTreasure-v0", 0, [["is hidden"], ["is hidden"]]),
    ],
)
def test_the_command_to_solve_agrees_or_the_page_says_why(
    page_of, cli, tmp_path, env, sticky, causes
):
    record(env, "random", tmp_path / "a", max_episode_steps=3, sticky=sticky)
    page = page_of(tmp_path / "a")
    for expected in causes:
        caveat = page.inner_text(".caveat")
        assert [cause for cause in ("is hidden", "cannot stick") if cause in caveat] == expected
        solved = cli(*shlex.split(page.inner_text("code"))[1:], "--json").json()["moves"]
        agrees = solved == pytest.approx(float(page.inner_text(".best b")), abs=0.006)
        assert agrees != bool(caveat)
        page.click("#forward")


def test_each_board_has_its_own_position_and_marks_its_slips(page_of, tmp_path):
    game, writer = make_game("MazeClassic-v0", {"sticky": 0.5}), EpisodeWriter(tmp_path / "a")
    for pressed in ([2, 2, 1], [2, 1, 1]):
        trail = Trail(game, game.read_start(27), [2, 1, 1], pressed)
        writer.write(Episode("MazeClassic-v0", "me", trail))
    page = page_of(tmp_path / "a")
    page.select_option("#rival", "1")
    page.click(".timeline span >> nth=2")
    assert page.locator("h2").all_inner_texts() == ["me (A)", "me (B)"]
    titles = page.locator(".position h3").all_inner_texts()
    assert titles == ["The position of me (A)", "The position of me (B)"]
    assert [code.split()[-1] for code in page.locator("code").all_inner_texts()] == ["9", "27"]
    drawn = "bars => bars.map(bar => getComputedStyle(bar, '::after').content !== 'none')"
    assert page.locator(".timeline span").evaluate_all(drawn) == [False, True] + [False] * 6
    assert page.is_visible("#slips")


def test_a_long_line_ends_in_the_number_of_moves_that_follow(page_of, tmp_path):
    moves = record("Maze-v0", "optimal", tmp_path / "a", start=80).mean_moves
    page = page_of(tmp_path / "a")
    for left in (moves, 25, 24):
        page.click(f".timeline span >> nth={moves - left:.0f}")
        marks = page.locator(".picture text", has_text="+").all_text_contents()
        assert marks == [f"+{left - 24:.0f}"] * (left > 24)


def test_each_reply_is_shown_beside_its_move_as_text(page_of, tmp_path):
    musing = "Surely.\n" * 40
    with RecordEpisodes(TextPlay(gymnasium.make("Cylinder/MazeClassic-v0")), tmp_path / "a") as env:
        env.reset(options={"start": 18})
        for reply in (f"{musing}Answer: up", HOSTILE, f"{musing}Answer: up", "no idea"):
            env.step(reply)
    page = page_of(tmp_path / "a")
    assert "unfinished after 4 moves. Seeing everything takes 3. His 2 mistakes" in page.inner_text(
        ".summary"
    )
    shown = []
    for _ in range(3):
        shown.append(page.locator("blockquote").all_inner_texts())
        assert page.locator(".replies").evaluate("box => box.scrollTop") == 0
        page.locator(".replies").evaluate("box => { box.scrollTop = 200 }")
        page.click("#forward")
    assert shown == [[f"{musing}Answer: up"], [HOSTILE, f"{musing}Answer: up"], ["no idea"]]
    page.click("#earlier")
    assert page.inner_text(".verdict") == "Move 3 is key 7 (up): perfect."
    assert (page.locator(".unread").count(), page.locator("img").count()) == (1, 0)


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
