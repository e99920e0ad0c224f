import pytest
from hypothesis import given
from hypothesis import strategies as st

from cylinder_envs.registry import make_game
from cylinder_envs.text.replies import ReplyReader

LADDER, MAZE = (ReplyReader(make_game(env)) for env in ("Ladder-v0", "Maze-v0"))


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
        "Answer: 1\nAnswer: 3",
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
    ["4 1 0", "410", "4,1,0", "Answer: [4, 1, 0]", "Answer: 4 -> 1 → 0.", "Press 4, then 1 and 0"],
)
def test_lines(reply):
    assert LADDER.line(reply) == (4, 1, 0)


@pytest.mark.parametrize("reply", ["4 1 7", "4.1", "Answer: 4 1\nAnswer: 4 0", "4 1 or 0"])
def test_no_line_is_guessed(reply):
    assert LADDER.line(reply) is None


@given(st.text(), st.integers(0, 4))
def test_a_final_answer_is_read_after_any_babble(babble, key):
    assert LADDER.key(babble) in (None, *range(5))
    assert LADDER.key(f"{babble}\nFinal answer: {key}") == key
