from dataclasses import asdict
from pathlib import Path

import pytest

from cylinder_agents import evaluate, record, score
from cylinder_agents.episodes import score as scoring
from cylinder_envs import CylinderError, read_episodes
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode, EpisodeWriter
from cylinder_envs.registry import make_game

pytestmark = pytest.mark.usefixtures("empty_folder")

FIGURES = ["win_rate", "mean_moves", "reference", "optimal_moves", "ratio", "starts", "episodes"]
UP = 2


def write(env, *episodes, file="a.jsonl"):
    game, writer = make_game(env, {}), EpisodeWriter(file)
    for start, actions in episodes:
        writer.write(Episode(env, "me", Trail(game, game.read_start(start), actions)))


def join(*files):
    Path("all.jsonl").write_text("".join(Path(file).read_text() for file in files))


@pytest.mark.parametrize("limit", [{}, {"max_episode_steps": 30}])
def test_a_recording_of_every_start_has_the_figures_of_evaluate(cli, monkeypatch, limit):
    monkeypatch.setattr(scoring, "BATCH_SIZE", 5)
    options = {"start_cells": list(range(60, 72)), **limit}
    for cell in options["start_cells"]:
        record("Maze-v0", "wall-follower", f"{cell}.jsonl", start=cell, **options)
    join(*(f"{cell}.jsonl" for cell in options["start_cells"]))
    found = cli("score", "all.jsonl", "--json").json()
    exact = asdict(evaluate("Maze-v0", "wall-follower", **options))
    assert found.keys() == exact.keys()
    for name in [*FIGURES, "by_distance", "worst_starts", "optimal_move_share"]:
        assert found[name] == exact[name], name
    assert found["regret_per_move"] == pytest.approx(exact["regret_per_move"])
    assert (found["exact"], found["method"], found["note"]) == (False, "recorded", None)
    assert found["mean_moves_interval"][0] < exact["mean_moves"] < found["mean_moves_interval"][1]
    assert "an estimate from 12 recorded episodes" in cli("score", "all.jsonl").out


def test_giving_up_and_playing_on_past_the_limit_are_time_outs():
    write("MazeClassic-v0", (47, [UP] * 6), (47, [UP]), (47, []), (47, [UP, 1] * 100 + [UP] * 6))
    found = score("a.jsonl")
    assert (found.win_rate, found.mean_moves, found.optimal_moves) == (0.25, (6 + 600) / 4, 6)
    assert found.optimal_move_share == (6 + 1 + 100) / 207
    assert "past the limit of 200 moves count as time-outs: 1 of 4" in found.note
    assert "before the limit of 200 moves count as time-outs: 2 of 4" in found.note
    longer = score("a.jsonl", max_episode_steps=206)
    assert (longer.win_rate, longer.mean_moves) == (0.5, (6 + 3 * 206) / 4)
    assert longer.options["max_episode_steps"] == 206


def test_one_start_that_is_never_dealt_makes_the_whole_reference_a_bound(monkeypatch):
    monkeypatch.setattr(scoring, "BATCH_SIZE", 8)
    record("Maze-v0", "omniscient", "dealt.jsonl", episodes=16)
    record("Maze-v0", "omniscient", "other.jsonl", start=20)
    join("dealt.jsonl", "other.jsonl")
    dealt, both = score("dealt.jsonl"), score("all.jsonl")
    assert (dealt.reference, dealt.ratio < 1) == ("optimal", True)
    assert (both.reference, both.ratio, both.optimal_move_share) == ("omniscient", 1, 1)
    assert "never deals" in both.note
    assert both.by_start.starts[-1] == 20


def test_players_are_pooled_but_games_are_not(cli):
    record("MazeRandom-v0", "omniscient", "a.jsonl", episodes=3)
    record("MazeRandom-v0", "random", "b.jsonl", episodes=2, reward="sparse")
    record("MazeRandom-v0", "random", "c.jsonl", levels="test")
    record("MazeRandom-v0", "random", "d.jsonl", max_episode_steps=9)
    join("a.jsonl", "b.jsonl")
    pooled = score("all.jsonl")
    assert (pooled.agent, pooled.episodes) == ("omniscient; random", 5)
    assert "2 ('random' on MazeRandom-v0, episodes 2)" in pooled.note
    for other, difference in (("c.jsonl", "levels='test'"), ("d.jsonl", "max_episode_steps=9")):
        join("a.jsonl", "b.jsonl", other)
        assert f"3 ('random' on MazeRandom-v0 {difference}" in cli("score", "all.jsonl").err
        assert score("all.jsonl", part=3) == score(other)
    assert score("all.jsonl", part=1).ratio == 1
    assert "no part 4" in cli("score", "all.jsonl", "--part", 4).err


def test_a_damaged_line_is_named_and_the_episodes_before_it_can_be_scored(cli):
    record("Maze-v0", "optimal", "a.jsonl", episodes=4)
    moves = [len(episode.trail.actions) for episode in read_episodes("a.jsonl")]
    Path("a.jsonl").write_text(Path("a.jsonl").read_text()[:-20])
    with pytest.raises(CylinderError, match=r"line 4: .* pass --episodes 3"):
        score("a.jsonl")
    assert score("a.jsonl", episodes=3).mean_moves == pytest.approx(sum(moves[:3]) / 3)
    Path("empty.jsonl").touch()
    assert "holds no episodes" in cli("score", "empty.jsonl").err
    write("Maze-v0", (47, []), file="idle.jsonl")
    assert "no moves" in cli("score", "idle.jsonl").err


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(scoring, "MAX_EPISODES", 2)
    record("Maze-v0", "optimal", "a.jsonl", episodes=3)
    with pytest.raises(CylinderError, match="limited to 2 episodes"):
        score("a.jsonl")
    assert score("a.jsonl", episodes=2).episodes == 2
