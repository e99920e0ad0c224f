import json
from dataclasses import asdict

import pytest

from cylinder_agents import puzzle_reward, puzzles


@pytest.fixture(scope="module")
def puzzle():
    return next(puzzles("LadderTiny-v0", 3))


def paid(puzzle, completion, prompt="Solve it."):
    (reward,) = puzzle_reward([completion], [json.dumps(asdict(puzzle))], prompts=[prompt])
    return reward


def test_a_count_of_moves_is_no_key_and_keys_may_be_listed(puzzle):
    listed = puzzle.solution.replace(" ", "\n")
    for reply in (f"Answer: {puzzle.solution} (3 moves)", f"Answer:\n{listed}\n"):
        assert puzzle.score(reply) == paid(puzzle, reply) == 1


def test_a_message_may_have_no_content_or_parts(puzzle):
    answer = {"type": "text", "text": f"<answer>{puzzle.solution}</answer>"}
    thought = {"type": "thinking", "thinking": f"Answer: {puzzle.solution}"}
    for message in ({}, {"content": None}, {"content": [thought]}):
        assert paid(puzzle, [{"role": "assistant", **message}]) == 0
    assert paid(puzzle, []) == 0
    assert paid(puzzle, [{"role": "assistant", "content": [thought, answer]}]) == 1


def test_a_thought_that_was_cut_off_earns_nothing(puzzle):
    draft = f"Perhaps this.\nAnswer: {puzzle.solution}"
    for prompt in ("Solve it.\n<think>\n", [{"role": "assistant", "content": "<think>"}]):
        assert paid(puzzle, draft, prompt) == 0
        assert paid(puzzle, f"Hmm.</think>{draft}", prompt) == 1
    assert paid(puzzle, draft, "Reason between <think> and its closing tag.") == 1
    for more in ("\nWait, let me check whether", ". Or is it"):  # a chat template opened it
        assert paid(puzzle, draft + more, [{"role": "user", "content": "Solve it."}]) == 0
