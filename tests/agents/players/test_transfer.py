"""A run on another speed sum, size or id than it was trained on."""

import pytest

from cylinder_agents import evaluate, train
from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.core.task import Task
from cylinder_agents.learning.config import Config
from cylinder_agents.players.transfer import task_for
from cylinder_envs import CylinderError

TINY = "LadderTiny-v0"
SUMS = f"""env = "{TINY}"
algorithm = "ValueLearning"
steps = 256
evaluations = 1
options = {{ speed_sum = [3, 6] }}
"""


def config(env, **options):
    return Config.read({"name": "mine", "env": env, "steps": 1, "options": options})


@pytest.mark.parametrize("trained_on", [[3, 6], 6])
def test_the_room_for_speeds_is_that_of_training(trained_on):
    mine = config(TINY, speed_sum=trained_on)
    task = task_for(mine, TINY, {"speed_sum": 4})
    assert {sum(task.world.start_at(number).speeds) for number in task.world.starts} == {4}
    assert task.observation.space == mine.task.observation.space
    with pytest.raises(CylinderError, match="reach 7 here, but with max_speed=6"):
        task_for(mine, TINY, {"speed_sum": 7})


def test_a_run_plays_on_another_id_of_its_own_size():
    small = config("Ladder-v0", tiers=3, ring=7)
    assert task_for(small, "LadderSmall-v0", {}).world.setup == small.task.world.setup
    tiny = task_for(config(TINY), "Ladder-v0", {"tiers": 2, "ring": 5})
    assert len(tiny.world.starts) == 125


@pytest.mark.parametrize(
    ("home", "trained", "env", "options", "advice"),
    [
        (TINY, {}, "Ladder-v0", {}, f"{TINY} with tiers=2, ring=5, max_speed=4, speed_sum=4"),
        (TINY, {}, TINY, {"ring": 7}, f"{TINY} with ring=5"),
        # Its own options would turn the id into another.
        ("Ladder-v0", {"tiers": 2, "ring": 5}, "LadderSmall-v0", {}, "with tiers=2, ring=5"),
        # Left to itself, this env would have as many features, with other meanings.
        (TINY, {"ring": 3, "speed_sum": 7}, TINY, {"ring": 5, "speed_sum": 4}, "with ring=3"),
    ],
)
def test_another_size_is_refused_with_the_options_to_use(home, trained, env, options, advice):
    with pytest.raises(CylinderError, match=f"was trained with: .*{advice}"):
        task_for(config(home, **trained), env, options)


def test_a_fault_in_the_users_options_is_not_laid_on_the_agent():
    with pytest.raises(CylinderError, match=r"^ring must"):
        task_for(config(TINY), TINY, {"ring": 99})


def test_a_run_is_scored_exactly_on_a_sum_that_it_never_saw(tmp_path):
    (tmp_path / "sums.toml").write_text(SUMS)
    score = evaluate(TINY, train(tmp_path / "sums.toml", tmp_path / "run"), speed_sum=4)
    assert (score.exact, score.starts) == (True, 125)
    assert score.optimal_moves == pytest.approx(389 / 125)


def test_what_was_learned_by_state_number_stays_with_those_states():
    table = config(TINY, observation="index", speed_sum=[1, 4])  # as many states as with 2 and 3
    grouped = config(TINY, speed_sum=[1, 4]).changed(
        algorithm="ValueLearning", hyperparameters={"groups": 2}
    )
    for mine in (table, grouped):
        assert task_for(mine, TINY, {"any_tier": True}).world.setup == mine.task.world.setup
        with pytest.raises(CylinderError, match=r"number other states.*speed_sum=\[1, 4\]"):
            task_for(mine, TINY, {"speed_sum": [2, 3]})


@pytest.mark.parametrize(
    ("dial", "complaint"),
    [("speed_sum = [4, 7]", "max_speed=6"), ("ring = [5, 7]", "trained with: .* ring=5")],
)
def test_a_suite_refuses_before_training_what_could_not_be_scored(tmp_path, dial, complaint):
    (tmp_path / "sums.toml").write_text(SUMS)
    env = f"env = '{TINY}', options = {{ speed_sum = [3, 6] }}, evaluation_dial = {{ {dial} }}"
    (tmp_path / "s.toml").write_text(f"envs = [{{ {env} }}]\nagents = [{{ config = 'sums.toml' }}]")
    with pytest.raises(CylinderError, match=complaint):
        load_suite(tmp_path / "s.toml")


@pytest.mark.parametrize(("trained", "played"), [(0, 0.25), (0.25, 0), (0.25, 0.1)])
def test_a_run_keeps_its_inputs_at_any_chance_of_a_slip(trained, played):
    mine = config(TINY, sticky=trained)
    task = task_for(mine, TINY, {"sticky": played})
    assert (task.world.sticky, task.observation) == (played, mine.task.observation)
    with pytest.raises(CylinderError, match=f"trained with: .*show_pressed={bool(trained)}"):
        task_for(mine, TINY, {"show_pressed": not trained})


OWN = {"maze": "F6" + "F" * 7 + "D1F" + "F" * 69, "start_cells": [9]}


@pytest.mark.parametrize(
    ("home", "trained", "env", "given", "meant"),
    [
        ("Maze-v0", {"size": 4, "level": 1}, "Maze-v0", OWN, OWN),
        ("Maze-v0", OWN, "Maze-v0", {"level": 2, "size": 4}, {"level": 2, "size": 4}),
        ("Maze-v0", {"size": 4, "level": 1}, "MazeClassic-v0", {}, {}),
        ("MazeRandom-v0", {"size": 4, "start_cells": [9]}, "Maze-v0", {}, {}),
        ("MazeRandom-v0", {"size": 4}, "Maze-v0", {"level": 2}, {"level": 2, "size": 4}),
    ],
)
def test_a_layout_that_is_asked_for_replaces_that_of_training(home, trained, env, given, meant):
    assert task_for(config(home, **trained), env, given).world == Task.of(env, meant).world
