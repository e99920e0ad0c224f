"""What plain Python remembers of the rules stays right, and within its room."""

import gymnasium
import numpy as np

from cylinder_envs import RecordEpisodes, read_episodes
from cylinder_envs.core import primitives
from cylinder_envs.core.primitives import paste, recall


def test_answers_are_remembered_up_to_a_limit(monkeypatch):
    def square(number):
        asked.append(number)
        return number * number

    asked = []
    monkeypatch.setattr(primitives, "_REMEMBERED", 10)
    assert [recall(square, n // 2) for n in range(200)] == [(n // 2) ** 2 for n in range(200)]
    assert asked == [*range(100)]
    assert recall.cache_info().currsize <= 10


def test_a_pasted_row_is_the_users_own():
    def write(row, places, shift):
        row[[place + shift for place in places]] = 1

    for _ in range(2):
        row = np.zeros(4, np.float32)
        paste(write, row, (0, 2), 1)
        assert row.tolist() == [0, 1, 0, 1]
        row += 5


def test_a_recording_follows_an_edit_to_a_rule_that_was_remembered(monkeypatch, tmp_path):
    def speeds_after_a_move():
        path = tmp_path / "game.jsonl"
        with RecordEpisodes(gymnasium.make("Cylinder/LadderTiny-v0"), path, overwrite=True) as env:
            env.reset(options={"start": "13.12"})
            env.step(1)
        return next(read_episodes(path)).trail.state.speeds

    assert speeds_after_a_move() == (0, 4)
    monkeypatch.setattr("cylinder_envs.ladder.rules.sown", lambda _tier, speed, *_: speed)
    assert speeds_after_a_move() == (1, 3)
