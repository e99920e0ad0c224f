"""Inspect AI and TRL themselves, with scripted players and with a small real model."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cylinder_agents import score, solve
from cylinder_envs import read_episodes

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("default")]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = "LadderTiny-v0"
TOO_LONG = "Error 400: the prompt is longer than the context."


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))  # Inspect keeps traces there


def shortest_line(screen):
    boxes = re.findall(r"position (\d+), speed (\d+)", screen)
    coords, speeds = ([int(n) for n in column] for column in zip(*boxes, strict=True))
    tier = int(re.search(r"You are on tier (\d)", screen)[1])
    return solve(TINY, start={"speeds": speeds, "coords": coords, "tier": tier}).keys


def run(task, player, limits=(), **arguments):
    from inspect_ai import eval as evaluate
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def answer(messages, *_):
        reply = player(messages[-1].text)
        stop = "model_length" if reply == TOO_LONG else "stop"
        output = ModelOutput.from_content("mockllm/model", reply, stop)
        output.usage = ModelUsage()  # or Inspect would fetch a tokeniser to count with
        return output

    model, name = get_model("mockllm/model", custom_outputs=answer), f"cylinder_agents/{task}"
    (log,) = evaluate(name, model, task_args=arguments, display="none", **dict(limits))
    return log


def figures(log):
    return {
        name if each.name == each.scorer else f"{each.name} {name}": metric.value
        for each in log.results.scores
        for name, metric in each.metrics.items()
    }


def perfect(screen):
    return f"I see it.\nAnswer: {shortest_line(screen)[0]}"


def test_a_perfect_player_scores_a_ratio_of_one():
    found = figures(run("games", perfect, episodes=6, record="a.jsonl"))
    assert (found["ratio"], found["win_rate"], found["unreadable_replies"]) == (1, 1, 0)
    assert score("a.jsonl").mean_moves == pytest.approx(found["mean_moves"])
    log = run(
        "puzzles", lambda screen: " ".join(map(str, shortest_line(screen))), env=TINY, count=4
    )
    assert figures(log)["score mean"] == 1


@pytest.mark.parametrize("env", [TINY, "MazeRandom-v0"])
def test_its_intervals_are_those_of_the_recording(env):
    found = figures(run("games", lambda _: "1", env=env, episodes=9, max_turns=9, record="a.jsonl"))
    scored = score("a.jsonl")
    for name in ("ratio", "win_rate", "mean_moves", "optimal_moves"):
        ends = found[f"{name}_low"], found[f"{name}_high"]
        low, high = getattr(scored, f"{name}_interval")
        assert ends == pytest.approx(
            (max(low, 1 if name == "ratio" else 0), high)
        )  # a recording may have help


def test_a_babbler_is_capped_and_counted():
    settings = {"env": "Maze-v0", "episodes": 2, "max_turns": 3, "options": {"sticky": 0.5}}
    found = figures(run("games", lambda _: "Well, up or down?", **settings))
    assert (found["win_rate"], found["mean_moves"], found["unreadable_replies"]) == (0, 3, 3)
    found = figures(run("puzzles", lambda _: "", count=2))
    assert (found["score mean"], found["unreadable mean"]) == (0, 1)


def test_a_game_that_inspect_cuts_short_is_a_time_out():
    found = figures(run("games", perfect, {"message_limit": 2}, episodes=3))
    assert (found["win_rate"], found["mean_moves"]) == (0, 100)


@pytest.mark.parametrize("turn", [1, 2])
def test_a_full_context_ends_the_game_as_a_time_out_and_is_no_reply(turn):
    screens = []

    def forgetful(screen):
        screens.append(screen)
        return TOO_LONG if len(screens) >= turn else "Answer: up"

    found = figures(run("games", forgetful, env="Maze-v0", episodes=1))
    assert (len(screens), found["mean_moves"], found["unreadable_replies"]) == (turn, 200, 0)


def test_a_puzzle_too_long_for_the_context_is_no_unreadable_reply():
    found = figures(run("puzzles", lambda _: TOO_LONG, env=TINY, count=2))
    assert (found["score mean"], found["unreadable mean"]) == (0, 0)


def test_finished_games_survive_a_failure_and_the_broken_one_is_left_out():
    begun = []

    def failing(screen):
        begun.extend(["What is move 1?"] * screen.endswith("What is move 1?"))
        if len(begun) == 3 and screen.endswith("move 2?"):
            raise ConnectionError
        return perfect(screen)

    log = run("games", failing, {"max_samples": 1}, episodes=3, record="a.jsonl")
    assert log.status == "error"
    assert [episode.outcome for episode in read_episodes("a.jsonl")] == ["won", "won"]


def python(*arguments):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_inspects_command_scores_a_real_model():
    task = ["-T", "episodes=2", "-T", "max_turns=2", "-T", "record=a.jsonl"]
    model = ["--model", f"hf/{MODEL}", "-M", "device=cpu", "--max-tokens", "6"]
    python("-m", "inspect_ai", "eval", "cylinder_agents/games", *task, *model, "--log-format=json")
    (log,) = (json.loads(path.read_bytes()) for path in Path("logs").glob("*games*.json"))
    metrics = log["results"]["scores"][0]["metrics"]
    assert metrics["ratio"]["value"] == pytest.approx(score("a.jsonl").ratio)
    assert all(episode.replies[0].text for episode in read_episodes("a.jsonl"))


def test_the_grpo_example_trains_a_real_model():
    printed = python(Path(__file__).parents[3] / "docs" / "examples" / "grpo.py")
    assert printed.count("rewards/puzzle_reward/mean") == 2
