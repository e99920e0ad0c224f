import json
import random
from dataclasses import asdict
from itertools import islice, product

import gymnasium
import numpy as np
import pytest

from cylinder_agents import (
    Puzzle,
    RegretReward,
    load_agent,
    puzzle_reward,
    puzzles,
    score,
    solve,
)
from cylinder_envs import CylinderError, RecordEpisodes, TextPlay

TINY = "LadderTiny-v0"


def judged(env_id, **options):
    return RegretReward(TextPlay(gymnasium.make(f"Cylinder/{env_id}", **options)))


def play(env, env_id, seed, blunders=0.0, **options):
    """Perfect play, told as text, but for some random keys and babble. Gives the rewards."""
    perfect, choose = load_agent(env_id, "optimal", **options), random.Random(seed)
    twin = gymnasium.make(f"Cylinder/{env_id}", **perfect.options)
    (seen, info), _ = twin.reset(seed=seed), env.reset(seed=seed)
    keys, rewards, memory, is_over = twin.unwrapped.game.keys, [], None, False
    while not is_over:
        if choose.random() < blunders:
            _, reward, *ends, _ = env.step("Let me think about that.")
        else:
            key, memory = perfect.predict(seen, memory, None, True, info["action_mask"])
            key = choose.randrange(len(keys)) if choose.random() < blunders else int(key)
            _, reward, *ends, _ = env.step(f"It is clear.\nAnswer: {keys[key]}")
            seen, *_, info = twin.step(key)
        rewards.append(reward)
        is_over = any(ends)
    return rewards


@pytest.mark.parametrize(
    ("env_id", "options"),
    [(TINY, {}), (TINY, {"sticky": 0.3}), ("Maze-v0", {}), ("MazeTreasure-v0", {})],
)
def test_a_perfect_player_has_no_regret_and_a_ratio_of_one(env_id, options, tmp_path):
    with RecordEpisodes(judged(env_id, **options), tmp_path / "a.jsonl") as env:
        assert {r for seed in range(8) for r in play(env, env_id, seed, **options)} == {0}
    found = score(tmp_path / "a.jsonl")
    assert (found.regret_per_move, found.unreadable_replies) == (pytest.approx(0), 0)
    assert found.ratio == 1 or options  # slips are luck


def test_regrets_add_up_to_the_moves_wasted_and_score_agrees(tmp_path):
    with RecordEpisodes(judged(TINY), tmp_path / "a.jsonl") as env:
        games = [play(env, TINY, seed, blunders=0.3) for seed in range(20)]
    plain, wasted = gymnasium.make(f"Cylinder/{TINY}"), []
    for seed, rewards in enumerate(games):
        plain.reset(seed=seed)
        wasted.append(len(rewards) - solve(TINY, start=plain.unwrapped.state).moves)
        assert -sum(rewards) == wasted[-1]
    found, moves = score(tmp_path / "a.jsonl"), sum(map(len, games))
    assert found.mean_moves == moves / 20
    assert found.regret_per_move == pytest.approx(sum(wasted) / moves)
    assert found.optimal_move_share == pytest.approx(np.mean(np.concatenate(games) == 0))
    assert found.unreadable_replies == (tmp_path / "a.jsonl").read_text().count("think") > 0


def test_a_lucky_guess_is_not_credited_with_what_was_hidden():
    regrets = {}
    for seed in range(60):
        env = judged("MazeTreasure-v0")
        first, _ = env.reset(seed=seed)
        regrets.setdefault(first, set()).add(env.step("up")[4]["regret"])
    assert max(map(len, regrets.values())) == 1
    assert 1 < len(regrets) < 40
    assert judged("MazeRandom-v0").reset(seed=0)[1]["reference"] == "omniscient"


def test_it_judges_plain_actions_and_a_state_that_was_set():
    env = RegretReward(gymnasium.make("Cylinder/MazeClassic-v0"))
    env.reset(seed=0)
    env.unwrapped.state = 45
    assert [env.step(key)[1] for key in (2, 1)] == [0, -2]


@pytest.mark.parametrize("options", [{}, {"sticky": 0.5}])
def test_a_babbler_crashes_nothing_and_times_out(env_id, options, tmp_path, cli):
    options = options | ({"tiers": 2, "ring": 5} if "Ladder" in env_id else {})
    with RecordEpisodes(
        judged(env_id, max_episode_steps=3, **options), tmp_path / "a.jsonl"
    ) as env:
        env.reset(seed=0)
        assert [env.step(reply)[1] for reply in ("", "\0</script>", "1 or up")] == [-1] * 3
    found = cli("score", tmp_path / "a.jsonl", "--json").json()
    assert [found[name] for name in ("win_rate", "mean_moves", "unreadable_replies")] == [0, 3, 3]
    assert cli("render", tmp_path / "a.jsonl", "--out", tmp_path / "a.html").code == 0


def wins(puzzle, keys):
    env = gymnasium.make(f"Cylinder/{puzzle.env}", **puzzle.options)
    env.reset(options={"start": puzzle.start})
    return any(env.step(key)[2] for key in keys)


@pytest.mark.parametrize("distance", [1, 2, 3])
def test_a_puzzle_is_as_far_as_it_says_and_every_line_is_scored_by_the_rules(distance):
    for puzzle in islice(puzzles(TINY, distance, seed=1), 3):
        assert not any(wins(puzzle, keys) for keys in product(range(3), repeat=distance - 1))
        for keys in product(range(3), repeat=distance):
            assert puzzle.score(f"Answer: {' '.join(map(str, keys))}") == wins(puzzle, keys)
        assert (puzzle.distance, puzzle.score(puzzle.solution)) == (distance, 1)
        assert puzzle.score(puzzle.solution + " 0" * distance) == 0.5
        assert puzzle.score("No idea.") == 0


def test_puzzles_are_seeded_endless_and_split_by_content():
    def prompts(count, **settings):
        return [each.prompt for each in islice(puzzles(TINY, 2, **settings), count)]

    train, test = set(prompts(200)), set(prompts(200, split="test", seed=5))
    assert train.isdisjoint(test)
    assert len(train) > len(test) > 0
    assert len(set(prompts(len(train), seed=2))) == len(train)
    assert prompts(9, seed=1) == prompts(9, seed=1) != prompts(9, seed=2)
    assert set(prompts(600, speed_sum=[3, 4])).isdisjoint(test)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("Maze-v0", {}, "hides nothing"),
        (TINY, {"sticky": 0.1}, "sticky"),
        (TINY, {"distance": 40}, "distance must be a whole number from 1 to"),
        (TINY, {"split": "tset"}, "Did you mean 'test'"),
    ],
)
def test_puzzles_that_cannot_be_made_are_refused_at_once(env, settings, message):
    with pytest.raises(CylinderError, match=message):
        puzzles(env, **{"distance": 2} | settings)


def test_the_reward_function_takes_text_and_chats():
    puzzle = next(puzzles("LadderSmall-v0", 3))
    fields = json.dumps(asdict(puzzle))
    assert Puzzle(**json.loads(fields)) == puzzle
    chat = [{"role": "assistant", "content": puzzle.solution}]
    assert puzzle_reward([puzzle.solution, chat, "?"], [fields] * 3, prompts=[]) == [1, 1, 0]
