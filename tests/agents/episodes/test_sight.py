"""A move is judged by what its player was shown, wherever moves are judged."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from cylinder_agents import GroundTruth, diagnose, evaluate, record, render, score
from cylinder_agents.episodes.commentary import Commentator
from cylinder_agents.episodes.human_play import HumanGame
from cylinder_envs import CylinderError, RecordEpisodes, TextPlay, read_episodes

pytestmark = pytest.mark.usefixtures("empty_folder")

REVEALED = {"observation": "index", "reveal": True}


def perfect_table():
    truth, table = GroundTruth("Maze-v0", **REVEALED), np.zeros((199, 4))
    table[truth.indices()] = truth.action_values()
    return table


def mistakes(file):
    return sum(np.count_nonzero(Commentator().describe(e)["losses"]) for e in read_episodes(file))


@pytest.mark.parametrize("how", [{}, {"episodes": 36}, {"sticky": 0.25}])
def test_evaluate_finds_no_mistake_in_perfect_play_with_all_in_sight(how):
    found = evaluate("Maze-v0", "omniscient", **how)
    assert (found.optimal_move_share, found.regret_per_move) == pytest.approx((1, 0))
    fair = evaluate("Maze-v0", "optimal", **how)
    assert (found.reference, found.optimal_moves) == ("optimal", pytest.approx(fair.mean_moves))
    np.testing.assert_allclose(found.by_start.reference_moves, fair.by_start.moves)
    assert found.ratio < 1


def test_recordings_of_perfect_play_have_no_mistakes_whatever_each_player_saw():
    record("Maze-v0", perfect_table(), "table.jsonl", episodes=20, **REVEALED)
    record("Maze-v0", "omniscient", "omniscient.jsonl", episodes=20)
    record("Maze-v0", "optimal", "optimal.jsonl", episodes=20, reveal=True)  # which it ignores
    texts = [Path(f"{name}.jsonl").read_text() for name in ("table", "omniscient", "optimal")]
    Path("all.jsonl").write_text("".join(texts))
    assert (score("all.jsonl").optimal_move_share, mistakes("all.jsonl")) == (1, 0)
    assert score("table.jsonl").observes == "hidden state"

    assert "sees_state" not in texts[0]  # so the files of earlier releases are judged alike
    Path("blind.jsonl").write_text(texts[1].replace(',"sees_state":true', ""))
    assert score("blind.jsonl").optimal_move_share < 1 <= mistakes("blind.jsonl")
    Path("bad.jsonl").write_text(json.dumps(json.loads(texts[1].split()[0]) | {"sees_state": "no"}))
    with pytest.raises(CylinderError, match="line 1: sees_state must be true or false"):
        render("bad.jsonl")


def test_reveal_shows_the_state_to_a_loop_but_not_in_text_or_to_a_person():
    for wrap, action in ((lambda env: env, 2), (TextPlay, "up")):
        inner = wrap(gymnasium.make("Cylinder/Maze-v0", reveal=True))
        with RecordEpisodes(inner, "a.jsonl", append=True) as env:
            env.reset(seed=0)
            env.step(action)
    person = next(HumanGame.deals("Maze-v0", {"reveal": True}, None, 0)).episode("me")
    with Path("a.jsonl").open("a") as file:
        print(json.dumps(person.to_json()), file=file)
    assert [episode.sees_state for episode in read_episodes("a.jsonl")] == [True, False, False]


def test_a_player_who_ignores_what_is_revealed_is_diagnosed_by_what_it_sees():
    found = diagnose("Maze-v0", "optimal", reveal=True)
    assert (found.wasted_moves, found.gap) == (0, 0)
    assert found.optimal_moves == pytest.approx(932 / 36)
