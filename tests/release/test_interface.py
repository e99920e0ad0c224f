"""The names that a released manual shows, and the commands' flags and JSON keys."""

import inspect
import json
from importlib import import_module

import gymnasium
import pytest
import typer
from PIL import Image

import cylinder_agents
import cylinder_envs
from cylinder_agents.cli import app

MODULES = ["cylinder_envs", "cylinder_envs.ladder", "cylinder_agents"]
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# For each object, the members that the manual shows. names.json also lists others, which may go.
SHOWN = {
    "cylinder_envs.Game": "events hides_state numbering read_start screen_sizes setup view "
    "shaped_rewards write_start draws_pixels field_type file_options start_options region_field "
    "moves_at_least scaled_move_limit",
    "cylinder_envs.ladder": "State display overflow_stops",
    "cylinder_envs.ladder.State": "speeds coords tier",
    "cylinder_envs.RecordEpisodes": "reset step close",
    "cylinder_agents": "compare diagnose DiagnosisCallback score render export play RegretReward "
    "puzzles Puzzle puzzle_dataset puzzle_reward",
    "cylinder_envs": "TextPlay",
    "a ground truth": "starts distances transitions rewards observations action_masks values "
    "action_values occupancy next_values row_of state_at indices rows_of_indices grid last_keys",
    "an evaluation": "method exact observes play starts episodes win_rate timeout_rate mean_moves "
    "win_rate_interval mean_moves_interval reference optimal_moves ratio optimal_move_share note "
    "regret_per_move unreadable_replies by_distance worst_starts by_start",
    "scores by start": "starts episodes moves wins reference_moves",
    "a worst start": "start",
    "a solution": "actions moves",
    "an agent": "options predict",
    "an episode": "player outcome trail probabilities",
    "a trail": "actions states",
    "an env": "state action_masks render_mode",
    "a batch": "states action_masks np_random np_random_seed",
    "a maze state": "cell",
}
COMMANDS = {
    "list": "list",
    "solve": "solve Maze-v0",
    "solve from a start": "solve LadderClassic-v0",
    "maze": f"maze {'0' * 81}",
    "evaluate": "evaluate Maze-v0 --agent random --episodes 36",
    "record": "record Maze-v0 --agent optimal --out new.jsonl",
    "export": "export episodes.jsonl --out new.npz",
    "train": "train runs/PPO.toml --out runs/PPO --resume",
    "tune": "tune search.toml --out search --trials 2",
}  # a sweep is slow, so `benchmark` is held to its keys where its stored folder is run again


def public_objects():
    """What users import, and what those things hand them. Run it among the stored samples."""
    found = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in map(import_module, MODULES)
        for name in module.__all__
    }
    score = cylinder_agents.evaluate("Maze-v0", "wall-follower")
    episode = next(cylinder_envs.read_episodes("episodes.jsonl"))
    env, envs = gymnasium.make("Cylinder/Maze-v0"), gymnasium.make_vec("Cylinder/Maze-v0", 2)
    env.reset(), envs.reset()
    return found | {
        "cylinder_envs": cylinder_envs,
        "cylinder_agents": cylinder_agents,
        "a ground truth": cylinder_agents.GroundTruth("Maze-v0"),
        "an evaluation": score,
        "scores by start": score.by_start,
        "a worst start": score.worst_starts[0],
        "a solution": cylinder_agents.solve("Maze-v0"),
        "an agent": cylinder_agents.load_agent("Maze-v0", "optimal"),
        "an episode": episode,
        "a trail": episode.trail,
        "an env": env.unwrapped,
        "a batch": envs,
        "a maze state": env.unwrapped.state,
    }


def parameters_of(function):
    return [
        [each.name, each.kind.name, "" if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def assert_takes_every_old_call(function, old):
    new = parameters_of(function)
    in_order = [each for each in old if each[1] in POSITIONAL]
    assert [each for each in new if each[1] in POSITIONAL][: len(in_order)] == in_order, function
    assert [each for each in old if each not in new] == [], function
    for name, kind, default in new:
        assert default or kind.startswith("VAR_") or [name, kind, default] in old, (function, name)


def flags_of(command):
    return {
        each.opts[0] if each.param_type_name == "option" else f"argument {place}": {
            "required": each.required,
            "default": str(each.default),
            "repeats": each.multiple,
            "takes a value": not getattr(each, "is_flag", False),
        }
        for place, each in enumerate(command.params)
    }


def commands():
    group = typer.main.get_command(app)
    return {"": group, **group.commands}


def test_names_and_signatures(frozen, stored):
    objects = public_objects()
    for name, members in SHOWN.items():
        assert [each for each in members.split() if not hasattr(objects[name], each)] == [], name
    for name, old in frozen("names").items():
        if name.startswith("cylinder_"):
            assert name in objects
        if "parameters" in old:
            assert_takes_every_old_call(objects[name], old["parameters"])
    predict = frozen("names")["an agent"]["members"]["predict"]
    assert_takes_every_old_call(objects["an agent"].predict, predict)
    assert cylinder_envs.WON == 0
    assert issubclass(cylinder_envs.CylinderError, ValueError)


def test_commands_and_flags(frozen):
    for name, old in frozen("flags").items():
        new = flags_of(commands()[name])
        assert {flag: new.get(flag) for flag in old} == old, name
        assert not any(new[flag]["required"] for flag in new.keys() - old.keys()), name


@pytest.mark.parametrize("name", COMMANDS)
def test_json_keys(lost_keys, stored, cli, name):
    assert lost_keys(name, cli(*COMMANDS[name].split(), "--json").json()) == set()


@pytest.mark.heavy
def test_the_demo_trains_scores_and_draws_both_games(lost_keys, cli, tmp_path):
    done = cli("demo", "--out", tmp_path / "demo", "--steps", 8192, "--json")
    assert lost_keys("demo", done.json()) == set()
    for env, heuristic in (("Ladder-v0", "greedy"), ("Maze-v0", "wall-follower")):
        random, middle, _, optimal = done.json()[env]["scores"]
        assert (middle["agent"], optimal["ratio"]) == (heuristic, 1)
        assert random["ratio"] > middle["ratio"] > 1
    for name in ("ladder.gif", "maze.gif", "ladder-curve.png", "maze-curve.png"):
        with Image.open(tmp_path / "demo" / name) as picture:
            assert getattr(picture, "n_frames", 1) > 6 or name.endswith(".png")
    assert json.loads((tmp_path / "demo/maze-gru/run.json").read_text())["config"]["steps"] == 8192


def test_ids_keep_their_limits_options_and_agents(frozen, cli):
    listed, old = cli("list", "--json").json(), frozen("list")
    envs = {env["id"]: env for env in listed["envs"]}
    for env in old["envs"]:
        assert envs[env["id"]]["move_limit"] == env["move_limit"]
        for part in ("options", "agents"):
            assert set(env[part]) <= set(envs[env["id"]][part])
    assert set(old["configs"]) <= set(listed["configs"])
    assert set(old["suites"]) <= set(listed["suites"])


def test_a_stored_spec_still_makes_its_env(frozen):
    for name, spec in frozen("specs").items():
        old = gymnasium.envs.registration.EnvSpec.from_json(json.dumps(spec))
        for make in (gymnasium.make, gymnasium.make_vec):
            then, now = make(old), make(f"Cylinder/{name}")
            assert then.observation_space == now.observation_space
            assert (then.reset(seed=1)[0] == now.reset(seed=1)[0]).all()
