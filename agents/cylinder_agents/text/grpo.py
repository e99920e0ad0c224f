"""Puzzles as a dataset and a reward function for TRL's GRPOTrainer."""

import json
from dataclasses import asdict
from itertools import islice
from typing import Any

from cylinder_agents.support.extras import require_extra
from cylinder_agents.text.puzzle import Puzzle, puzzles
from cylinder_envs.support.errors import whole_number

MAX_PUZZLES = 100_000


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


def puzzle_reward(completions: list[Any], puzzle: list[str], **_columns: Any) -> list[float]:
    """Each completion's `Puzzle.score`. A completion is text, or a list of chat messages."""
    replies = [each if isinstance(each, str) else each[-1]["content"] for each in completions]
    return [
        Puzzle(**json.loads(fields)).score(reply or "")
        for fields, reply in zip(puzzle, replies, strict=True)
    ]
