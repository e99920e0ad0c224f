import copy
import json
import random
import re

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from cylinder_envs import CylinderError, RecordEpisodes, TextPlay, read_episodes
from cylinder_envs.episodes.file import MAX_LINE_CHARACTERS


def text(env_id, **options):
    return TextPlay(gymnasium.make(f"Cylinder/{env_id}", **options))


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_it_is_a_gymnasium_env(env_id):
    check_env(text(env_id, sticky=0.2), skip_render_check=True)


@pytest.mark.parametrize("sticky", [0, 0.4])
def test_it_plays_as_the_plain_env_does(env_id, sticky):
    options = {"sticky": sticky, "reward": "shaped", "max_episode_steps": 30}
    spoken, plain = text(env_id, **options), gymnasium.make(f"Cylinder/{env_id}", **options)
    spoken.reset(seed=1), plain.reset(seed=1)
    keys, choose, is_over = plain.unwrapped.game.keys, random.Random(0), False
    while not is_over:
        key = choose.randrange(len(keys))
        screen, *ours, info = spoken.step(f"Hmm.\nAnswer: {keys[key]}")
        _, *theirs, _ = plain.step(key)
        assert (ours, spoken.unwrapped.state) == (theirs, plain.unwrapped.state)
        assert (info["action"], "stuck" in screen) == (key, info.get("pressed", key) != key)
        assert screen in spoken.observation_space
        is_over = any(ours[1:])


@pytest.mark.parametrize("env", ["MazeClassic-v0", "Maze-v0", "MazeTreasure-v0", "MazeRandom-v0"])
def test_the_text_tells_just_what_the_screens_do(env):
    spoken, raw = text(env, reveal=True), gymnasium.make(f"Cylinder/{env}", observation="raw")
    texts, pasts, states = {}, {}, set()
    for seed in range(300):
        said, past = (spoken.reset(seed=seed)[0],), (tuple(raw.reset(seed=seed)[0]),)
        for key in random.Random(seed).choices(range(4), k=3):
            assert texts.setdefault(past, said) == said
            assert pasts.setdefault(said, past) == past
            states.add((past, raw.unwrapped.state))
            said, past = (*said, spoken.step("5678"[key])[0]), (*past, key, *raw.step(key)[0])
    assert len(states) > len(texts)  # so some pasts did hide different states


def test_a_reader_of_the_mazes_rules_can_foretell_every_move():
    env = text("MazeTreasure-v0", level=3, size=6)
    rows = [row.split() for row in re.findall(r"^Row \d+: (.*)", env.rules, re.MULTILINE)]
    ends = re.findall(r"\((\d), (\d)\)", env.rules)
    assert "a random cell of rows 3 to 5" in env.rules
    choose = random.Random(0)
    for seed in range(20):
        env.reset(seed=seed)
        row, column = divmod(env.unwrapped.state.cell, 6)
        assert tuple(map(str, divmod(env.unwrapped.state.treasure, 6))) in ends
        for way in choose.choices(["left", "down", "up", "right"], k=12):
            if way[0].upper() in rows[row][column]:
                row += (way == "down") - (way == "up")
                column += (way == "right") - (way == "left")
                row, column = row + column // 6, column % 6
            if row < 0:
                break
            shown = re.search(r"row (\d+)\. Open sides: (.*?)\.", env.step(way)[0])
            sides = "".join(side[0].upper() for side in shown[2].split(", "))
            assert (int(shown[1]), sides) == (row, rows[row][column])


def test_the_ladders_text_follows_its_size():
    start = {"speeds": [0, 11, 1], "coords": [10, 2, 3], "tier": 2}
    first, _ = text("Ladder-v0", tiers=3, ring=11, start=start).reset()
    assert "with 3 tiers" in first
    assert "one key from 0 to 3" in first
    assert first.endswith(
        "Tier 1: position 10, speed 0.\nTier 2: position 2, speed 11.\nTier 3: position 3, speed 1."
        "\nRoof: hatch at position 11.\nYou are on tier 2.\nWhat is move 1?"
    )


def test_an_unreadable_reply_costs_a_move_and_changes_nothing():
    env = TextPlay(gymnasium.make("Cylinder/Maze-v0", max_episode_steps=3), max_reply_length=20)
    env.reset(seed=0)
    state = env.unwrapped.state
    screen, reward, _, timed_out, info = env.step("up or down")
    assert (reward, timed_out, info["action"], info["unreadable"]) == (-1, False, -1, 1)
    assert 'End with "Answer:"' in screen
    assert "too long" in env.step("up" + " " * 19)[0]
    assert env.unwrapped.state == state
    *_, timed_out, info = copy.deepcopy(env).step("up")
    assert (timed_out, info["unreadable"]) == (True, 2)
    assert env.step("")[3]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step("up")
    assert env.reset()[1]["unreadable"] == 0


def test_what_is_no_reply_or_no_game_is_refused(tmp_path):
    env = text("Maze-v0")
    env.reset()
    with pytest.raises(CylinderError, match="must be text"):
        env.step(2)
    with pytest.raises(CylinderError, match="needs a Cylinder env"):
        TextPlay(gymnasium.make("CartPole-v1"))
    with pytest.raises(CylinderError, match="outside TextPlay"):
        TextPlay(RecordEpisodes(gymnasium.make("Cylinder/Maze-v0"), tmp_path / "a.jsonl"))


def recorded(path, replies, **options):
    with RecordEpisodes(text("MazeClassic-v0", **options), path) as env:
        env.reset(seed=0, options={"start": 9})
        for reply in replies:
            env.step(reply)


@pytest.mark.parametrize("sticky", [0, 0.5])
def test_a_recording_keeps_every_reply(tmp_path, sticky):
    replies = ["?", "\ud83d 😀", "up", "no", "Answer: 7"]
    recorded(tmp_path / "a.jsonl", replies, sticky=sticky)
    (episode,) = read_episodes(tmp_path / "a.jsonl")
    assert episode.replies == list(zip(replies, [False, False, True, False, True], strict=True))
    assert (episode.trail.actions, episode.outcome) == ([2, 2], "won")


def test_replies_that_would_overfill_a_line_keep_their_ends(tmp_path):
    recorded(tmp_path / "a.jsonl", ["😀" * 19_000 + "\nAnswer: down"] * 8 + ["up"])
    (episode,) = read_episodes(tmp_path / "a.jsonl")
    assert MAX_LINE_CHARACTERS / 2 < (tmp_path / "a.jsonl").stat().st_size <= MAX_LINE_CHARACTERS
    assert re.fullmatch("…😀+\nAnswer: down", episode.replies[0].text)
    assert episode.replies[-1].text == "up"


UP, BABBLE = {"text": "up", "was_read": True}, {"text": "?", "was_read": False}


@pytest.mark.parametrize(
    "replies", [[UP], [UP] * 3, [UP, UP, BABBLE], ["up", "up"], [UP, UP | {"text": 7}], 5]
)
def test_replies_that_do_not_match_the_actions_are_refused(tmp_path, replies):
    recorded(path := tmp_path / "a.jsonl", ["up", "up"])
    path.write_text(json.dumps(json.loads(path.read_text()) | {"replies": replies}))
    with pytest.raises(CylinderError, match="line 1: The episode's 'replies'"):
        list(read_episodes(path))


def test_a_recording_keeps_its_keys_however_its_replies_would_be_read_now(tmp_path):
    recorded(path := tmp_path / "a.jsonl", ["?", "up", "up"])
    replies = [BABBLE | {"text": "Answer: up"}, UP | {"text": "Answer: down"}, UP | {"text": "?"}]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"replies": replies}))
    (episode,) = read_episodes(path)
    assert (episode.trail.actions, episode.turns) == ([2, 2], [False, True, True])
