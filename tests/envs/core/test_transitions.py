import gymnasium
import numpy as np
import pytest

from cylinder_agents import solve
from cylinder_envs import CylinderError

CASES = [
    ("LadderTiny-v0", {}),
    ("LadderTiny-v0", {"sticky": 0.25}),
    ("MazeTreasure-v0", {"reveal": True, "level": 0, "size": 5}),
]


@pytest.mark.parametrize(("env_id", "options"), CASES)
def test_textbook_value_iteration_on_p_finds_the_solvers_mean(env_id, options):
    env = gymnasium.make(f"Cylinder/{env_id}", observation="index", **options)
    table, values = env.unwrapped.P, np.zeros(env.observation_space.n)
    for _ in range(60):
        for state, by_action in table.items():
            values[state] = max(
                sum(p * (r + values[after] * (not done)) for p, after, r, done in outcomes)
                for outcomes in by_action.values()
            )
    game = env.unwrapped.game
    starts = [env.reset(options={"start": game.start_at(n)})[0] for n in game.starts]
    assert -values[starts].mean() == pytest.approx(solve(env_id, **options).omniscient_moves)


@pytest.mark.parametrize(("env_id", "options"), CASES)
def test_every_step_is_one_of_its_outcomes(env_id, options):
    env = gymnasium.make(f"Cylinder/{env_id}", observation="index", reward="sparse", **options)
    state, _ = env.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=500):
        after, reward, won, timed_out, _ = env.step(action)
        assert (after, reward, won) in [each[1:] for each in env.unwrapped.P[state][action]]
        state = env.reset()[0] if won or timed_out else after


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        ("LadderTiny-v0", {"observation": "raw"}, "observation='index'"),
        ("Maze-v0", {}, "reveal=True"),
        ("Maze-v0", {"reveal": True, "reward": "shaped"}, "does not decide"),
        ("Ladder-v0", {}, "limited to 250,000"),
    ],
)
def test_where_there_is_no_table_it_says_why(env_id, options, message):
    env = gymnasium.make(f"Cylinder/{env_id}", **{"observation": "index"} | options).unwrapped
    assert not hasattr(env, "P")
    with pytest.raises(CylinderError, match=message):
        _ = env.P
