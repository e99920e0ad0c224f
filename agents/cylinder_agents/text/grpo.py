"""Puzzles as a dataset and a reward function for TRL's GRPOTrainer."""

import json
from dataclasses import asdict
from itertools import islice
from typing import Any

from cylinder_agents.support.extras import require_extra
from cylinder_agents.text.puzzle import Puzzle, puzzles
from cylinder_envs.registry import make_game
from cylinder_envs.support import progress
from cylinder_envs.support.errors import whole_number
from cylinder_envs.text.replies import THOUGHT_STARTS, ReplyReader

MAX_PUZZLES = 100_000


@progress.bar("Making the dataset")
def puzzle_dataset(env: str, distance: int, count: int, **settings: Any) -> Any:
    """A `datasets.Dataset` with the columns `prompt` and `puzzle`. Keywords go to `puzzles`."""
    require_extra("trl", "A dataset for TRL")
    from datasets import Dataset

    chosen = islice(
        puzzles(env, distance, **settings), whole_number("count", count, 1, MAX_PUZZLES)
    )
    return Dataset.from_list(
        [
            {
                "prompt": [{"role": "user", "content": each.prompt}],
                "puzzle": json.dumps(asdict(each)),
            }
            for each in chosen
        ]
    )


def puzzle_reward(
    completions: list[Any], puzzle: list[str], prompts: list[Any] | None = None, **_columns: Any
) -> list[float]:
    """`Puzzle.score` of each completion that ends with its answer, and 0 for any other.

    A completion is text, or a list of chat messages. A chat template may open a thought where a
    reward function cannot see it, so an answer with more words after it may be only a draft.
    """
    rewards = []
    openings = map(_open_thought, prompts) if prompts else [""] * len(completions)
    for fields, opening, completion in zip(puzzle, openings, completions, strict=True):
        asked, reply = Puzzle(**json.loads(fields)), opening + _last_text(completion)
        reader = ReplyReader(make_game(asked.env, asked.options))
        rewards.append(asked.score(reply) if reader.ends_with_answer(reply) else 0.0)
    return rewards


def _open_thought(prompt: Any) -> str:
    """The tag with which a prompt itself begins the model's thought, if it does."""
    text = _last_text(prompt).rstrip()
    return next((tag for tag in THOUGHT_STARTS if text.endswith(tag)), "")


def _last_text(chat: Any) -> str:
    """Text as it is, or that of the last message, whose content may be missing or be in parts."""
    if isinstance(chat, str):
        return chat
    content = (chat[-1].get("content") if chat else None) or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "text")
