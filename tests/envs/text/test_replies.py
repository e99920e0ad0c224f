import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cylinder_envs.registry import make_game
from cylinder_envs.text.replies import ReplyReader

LADDER, MAZE = (ReplyReader(make_game(env)) for env in ("Ladder-v0", "Maze-v0"))
SAMPLES = (Path(__file__).parents[2] / "data" / "replies.jsonl").read_text("utf-8").splitlines()


@pytest.mark.parametrize("sample", [json.loads(line) for line in SAMPLES], ids=lambda s: s["reply"])
def test_a_reply_presses_the_key_that_it_means_or_none(sample):
    game = make_game(sample["env"])
    action = ReplyReader(game).key(sample["reply"])
    assert (None if action is None else game.keys[action]) in sample["keys"]


@pytest.mark.parametrize(
    "reply",
    [
        "3",
        " 3.\n",
        "３",  # noqa: RUF001
        "**3**",
        "[3]",
        "```\n3\n```",
        "Key 3",
        "I'll press 3.",
        "I’ll press key 3!",  # noqa: RUF001
        "Key 1 would make me fall, and 2 is empty.\n\nAnswer: 3",
        "Key 1 would make me fall.\r\n**Answer:** `3`\r\n",
        "Answer:\n3",
        "Answer: 1\nAnswer: 3",
        "Answer: 3\nKey 2 would fall.",
        "Answer: 3, which lines me up",
        "Thought: 2 falls.\nAction: 3",
        '{\n  "action": 3,\n  "reason": "2 falls"\n}',
        "Answer: 3 because key 4 would drop me to tier 1.",
        "Answer: 3. That lines me up with tier 2.",
        "Key: 1 falls. Key: 2 stays.\nAnswer: key 3",
        "Answer: 2\nWait, that is wrong.\nFinal answer: 3",
        'You said to end with "Answer:" and the key.\nAnswer: 3',
        "So the answer is 3.",
        "The final answer is $\\boxed{3}$.",
        "\\boxed{\\text{3}}",
        "<think>Answer: 1? No.</think>\n<answer>3</answer>",
        '{"reasoning": "1 falls", "action": 3}',
        '```json\n{\n  "answer": "3"\n}\n```',
        "1. Tier 1 is at 4.\n2. Tier 2 is at 6.\nSo I press 3.",
    ],
)
def test_replies_as_models_write_them(reply):
    assert LADDER.key(reply) == 3


@pytest.mark.parametrize(
    "reply",
    [
        *["", " \n", "5", "13", "-1", "3.1", "0.3", "1,3", "3 3", "3?", "three", "up"],
        *["1 or 3", "1 3", "1\n3", "Not 3", "Do not press 3.", "Anything but 3", "I can't press 3"],
        "Tier 1: position 3, speed 0.",
        "Answer: 3 (or 4)",
        "Answer: 3 - or maybe 4",
        "Answer: 3?",
        "Answer: 3.5",
        "Answer: 3\nAnswer:",
        "Answer:\n1. Sow the first tier.",
        "I don't think the answer is 3.",
        "Answer: 2. Actually I believe the answer is 3.",
        "I press 2. That falls. I press 3.",
        "Key 1. That would fall, and",
        "Answer: 1 or 3",
        "Answer: 3, 4",
        "Answer: not 3",
        "Answer: 3\nAnswer: 7",
        "Answer: 7\nMove: 3",
        "Press 3. No, wait.",
        "<think>Answer: 3",
        "<think>Answer: 3</think>",
    ],
)
def test_nothing_is_guessed(reply):
    assert LADDER.key(reply) is None


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        *[("7", 2), ("UP", 2), ("Go up.", 2), ("7 (up)", 2), ("↑", 2), ("→", 3)],
        ("All right, the left is a wall.\nAnswer: down", 1),
        *[("2", None), ("5 (up)", None), ("up, then left", None), ("All right.", None)],
        *[("I give up", None), ("I have no moves left", None), ("up up", None)],
    ],
)
def test_directions(reply, action):
    assert MAZE.key(reply) == action


@pytest.mark.parametrize(
    "reply",
    [
        "4 1 0",
        "410",
        "4,1,0",
        "Answer: [4, 1, 0]",
        "Answer: 4 -> 1 → 0.",
        "Press 4, then 1 and 0",
        "Answer: 4 1 0 (3 moves)",
        "Answer:\n4\n1\n0\n\nThat wins.",
        "Answer:\n- 4\n- 1\n- 0",
        "Answer:\n1. Key 4\n2. Key 1\n3. Key 0",
        "Answer:\n```\n4 1 0\n```",
        "Answer: 4 1\nAnswer: 4-1-0",
        '{"answer": ["4", "1", "0"]}',
    ],
)
def test_lines(reply):
    assert LADDER.line(reply) == (4, 1, 0)


@pytest.mark.parametrize(
    "reply",
    [
        "4 1 7",
        "4.1",
        "4 1 or 0",
        "Answer: 4, 1, 0 or 2",
        "Answer:\n4\n1 or 0",
        "Answer: 4 (sow), 1 (sow)",
        "Answer: 4 1 0 (3)",
        "Answer: 4 - 1 - 0 wins",
    ],
)
def test_no_line_is_guessed(reply):
    assert LADDER.line(reply) is None


@given(st.text(), st.integers(0, 4))
def test_a_final_answer_is_read_after_any_babble(babble, key):
    assert LADDER.key(babble) in (None, *range(5))
    assert LADDER.key(f"{babble}\nFinal answer: {key}") == key


@pytest.mark.parametrize("filler", ["1 ", " ", "(", "the ", "a", "1\n", "1 (", "answer:"])
def test_a_long_and_repetitive_reply_is_read_to_its_end(filler):
    assert LADDER.line(filler * 20_000 + "x") is None
    assert LADDER.line("Answer: 1" + filler * 20_000 + "1x") is None
