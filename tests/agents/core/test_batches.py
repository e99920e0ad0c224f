"""Episodes are the same in Python and compiled, and a small game never loads the compiler."""

import os
import subprocess
import sys

import numpy as np
import pytest

from cylinder_agents.core.batches import BatchOnDemand, CompiledBatch
from cylinder_agents.core.task import Task
from cylinder_envs.compiled.on_demand import Allowance

COUNT, MOVES = 40, 12


@pytest.mark.parametrize(
    ("ends_at", "remembered"), [(None, 10_000), (None, 5), (-1, 10_000), (0, 10_000), (5, 10_000)]
)
@pytest.mark.parametrize("as_states", [False, True])
@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("LadderTiny-v0", {"sticky": 0.25}),
        ("MazeTreasure-v0", {"observation": "index", "reward": "shaped"}),
    ],
)
def test_the_compiled_batch_can_take_over_at_any_move(
    env, options, as_states, ends_at, remembered, monkeypatch
):
    monkeypatch.setattr("cylinder_agents.core.batches._REMEMBERED", remembered)

    def compiled():
        return CompiledBatch(task.vector_env(COUNT, copy=False))

    task, allowance, random = Task.of(env, options), Allowance(np.inf), np.random.default_rng(0)
    starts, seeds = task.draw_starts(COUNT, 0), random.integers(1 << 62, size=COUNT)
    starts = [*map(task.start_at, starts)] if as_states else starts
    batches = BatchOnDemand(task.game, allowance, compiled), compiled()
    for _ in range(2):  # a batch is used again
        in_play = np.ones(COUNT, bool)
        for move in range(-1, MOVES):
            if move == ends_at:
                allowance.end()
            actions = random.integers(task.action_count, size=COUNT)
            ours, theirs = (
                b.step(actions) if move >= 0 else b.begin(starts, seeds) for b in batches
            )
            for one, other in zip(ours, theirs, strict=True):
                np.testing.assert_array_equal(one[in_play], other[in_play], strict=True)
            if move < 0:
                assert batches[0].states == batches[1].states
            else:
                in_play &= ~ours.terminations
    assert (batches[0]._compiled is None) == (ends_at is None)


PROGRAM = """
import hashlib, sys, time, cylinder_agents as gym
from cylinder_envs.compiled.on_demand import Allowance
time.thread_time = lambda: 0  # however slow this machine is
if sys.argv[1] == "compiled":
    Allowance.__bool__ = lambda self: False
for env in "LadderTiny-v0", "Maze-v0":
    print(round(gym.evaluate(env, "optimal").mean_moves, 3))
    print(gym.evaluate(env, lambda rows: rows.argmax(1) % 3, episodes=20).mean_moves)
    print(gym.solve(env), gym.diagnose(env, "random", gamma=0.9, episodes=20))
    truth = gym.GroundTruth(env, gamma=0.9)
    for array in truth.action_values(), truth.observations(), truth.action_masks():
        print(hashlib.sha256(array.tobytes()).hexdigest())
    gym.record(env, "random", "games.jsonl", episodes=3, deterministic=False, overwrite=True)
    print(*open("games.jsonl").readlines()[1:])
print("numba" in sys.modules)
"""


def test_a_small_game_needs_no_numba_and_gives_the_same_results_with_it(tmp_path):
    def run(way):
        command = [sys.executable, "-c", PROGRAM, way]
        own = os.environ | {"CYLINDER_GYM_CACHE": str(tmp_path / way), "PYTHONUTF8": "1"}
        printed = subprocess.check_output(command, cwd=tmp_path, env=own, encoding="utf-8")
        return printed.splitlines()

    (*plain, loaded), (*compiled, also_loaded) = run("plain"), run("compiled")
    assert (loaded, also_loaded) == ("False", "True")
    assert {"3.112", "25.889"} < set(plain)
    assert plain == compiled
