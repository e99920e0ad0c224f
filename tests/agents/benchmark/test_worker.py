"""What a job stores beside its score: the games from its worst starts."""

import json
import re
import sys
from dataclasses import replace

import numpy as np
import pytest

from cylinder_agents import load_agent
from cylinder_agents.benchmark.job import Job, installed_code
from cylinder_agents.benchmark.worker import work
from cylinder_agents.benchmark.worst import LongestGames
from cylinder_agents.core.rollout import Rollout

DRUNK = """
import numpy as np

class Policy:
    random = np.random.default_rng(5)  # no seed of ours can make it play a game again

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return self.random.integers(3, size=len(observation)), None
"""


@pytest.fixture
def scored(tmp_path):
    """Scores an agent. Gives its evaluation, the games on its page, and what the page says."""

    def score(env, agent, episodes=None, **options):
        job = Job("the env", "the agent", env, episodes, options, agent=agent, run_seed=7)
        (tmp_path / "job.json").write_text(replace(job, code=installed_code()).to_json())
        work(tmp_path, tmp_path)
        result = json.loads((tmp_path / "result.json").read_text("utf-8"))
        first = result["evaluations"][0]
        if not result["reviews"]:
            return first, [], ""
        page = (tmp_path / result["reviews"][first["play"]]).read_text("utf-8")
        games = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["episodes"]
        return first, games, " ".join(re.search(r'"preface".*?</p>', page, re.S)[0].split())

    return score


def worst_moves(score):
    return [bad["moves"] for bad in score["worst_starts"][:3]]


def test_a_long_game_is_shown_whole_and_won(scored):
    score, games, said = scored("MazeClassic-v0", "wall-follower")
    assert [(game["moves"], game["won"]) for game in games] == [
        (moves, True) for moves in worst_moves(score)
    ]
    assert min(worst_moves(score)) > 100
    assert "the agent on the env, seed 7, first choice" in said
    assert "among the 36 that were scored" in said


def test_play_that_never_repeats_shows_the_games_that_were_scored(scored, tmp_path, monkeypatch):
    (tmp_path / "drunk.py").write_text(DRUNK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    played, play = [], Rollout.play
    monkeypatch.setattr(Rollout, "play", lambda *a, **k: played.append(play(*a, **k)) or played[-1])
    score, games, said = scored("LadderTiny-v0", "drunk:Policy", 250, sticky=0.25)
    del sys.modules["drunk"]

    game, by_start = load_agent("LadderTiny-v0", "random").task.game, {}
    for batch in played:
        episodes = zip(batch.starts, batch.moves, batch.actions, batch.outcomes, strict=True)
        for start, moves, *keys in episodes:
            by_start.setdefault(start, []).append([each[:moves].tolist() for each in keys])
    assert (sum(map(len, by_start.values())), len(games)) == (score["episodes"], 3)
    for shown, bad in zip(games, score["worst_starts"], strict=False):
        own = by_start[game.read_start(bad["start"])]
        assert np.mean([len(actions) for actions, _ in own]) == bad["moves"]
        assert [shown["actions"], shown["pressed"]] == max(own, key=lambda keys: len(keys[0]))
    assert "Each is the longest from its start" in said


def test_the_games_of_a_scoring_that_began_again_are_forgotten():
    agent, games = load_agent("LadderTiny-v0", "random"), LongestGames()
    first, again = (Rollout(agent).play(agent.task.all_starts()[n : n + 1]) for n in (0, 1))
    games(0, first)
    games(0, again)
    assert [*games.keys] == again.starts


def test_an_exact_score_of_chance_shows_typical_games_and_says_so(scored):
    score, games, said = scored("LadderTiny-v0", "random")
    assert score["exact"]
    assert [game["moves"] for game in games] == pytest.approx(worst_moves(score), abs=1.5)
    assert "none was played for it" in said
    assert ", ".join(f"{moves:.1f}" for moves in worst_moves(score)) in said


def test_a_game_that_does_not_fit_is_left_out_and_never_cut(scored, monkeypatch):
    monkeypatch.setattr("cylinder_agents.benchmark.worst.MAX_POSITIONS", 15)
    _, games, said = scored("MazeClassic-v0", "wall-follower", max_episode_steps=10)
    assert [(game["moves"], game["won"]) for game in games] == [(10, False)]
    assert "reached the limit of 10 moves. The page has no room for 2 more" in said
    assert scored("MazeClassic-v0", "wall-follower", max_episode_steps=15)[1] == []


def test_no_stored_interval_reaches_below_perfect_play_unless_the_agent_sees_more(scored):
    fair, seeing = (scored("Maze-v0", a, 36, sticky=0.25)[0] for a in ("optimal", "omniscient"))
    assert fair["mean_moves_interval"][0] == fair["optimal_moves"]
    assert seeing["mean_moves_interval"][0] < seeing["optimal_moves"]
