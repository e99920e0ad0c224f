import gymnasium
import numpy as np
import pytest

from cylinder_agents import evaluate, load_agent
from cylinder_agents.task import Task
from cylinder_envs.fields import flatten
from cylinder_envs.ladder import State
from cylinder_envs.trail import Trail


def test_greedy_picks_among_the_keys_that_leave_it_highest(recorded_moves):
    policy, game = load_agent("Ladder-v0", "greedy").policy, Task.of("Ladder-v0").game
    for row in (row for row in recorded_moves if sum(row.speeds) == 8):
        state = State(tuple(row.speeds), tuple(row.coords), row.tier)
        keys = [key for key in range(5) if key == 0 or row.speeds[key - 1]]
        tiers = {key: Trail(game, state, [key]).state.tier for key in keys}
        (chances,) = policy.action_probabilities(np.array([flatten(state)]))
        assert np.flatnonzero(chances).tolist() == [
            k for k in keys if tiers[k] == max(tiers.values())
        ]


@pytest.mark.parametrize("env", ["Maze-v0", "MazeTreasure-v0", "MazeRandom-v0"])
@pytest.mark.parametrize("agent", ["wall-follower", "explorer"])
def test_the_maze_baselines_always_get_out(env, agent):
    assert evaluate(env, agent, episodes=100).win_rate == 1


def test_the_wall_follower_turns_right_first():
    policy = load_agent("Maze-v0", "wall-follower").policy
    walls = np.array([[0, 5], [2, 5], [10, 5], [14, 5]])
    assert policy.predict(walls)[0].tolist() == [3, 2, 0, 1]


def test_the_explorer_clearly_beats_the_wall_follower_on_new_mazes():
    explorer, follower = (
        evaluate("MazeRandom-v0", agent, episodes=300) for agent in ("explorer", "wall-follower")
    )
    assert explorer.mean_moves_interval[1] < follower.mean_moves_interval[0]
    assert evaluate("MazeRandom-v0", "explorer", episodes=100, loops=10).win_rate == 1


def test_the_memoryless_player_is_strong_and_memory_still_beats_it():
    score = evaluate("Maze-v0", "memoryless")
    assert 1.5 < score.ratio < 1.9
    assert score.win_rate > 0.99


def test_no_fixed_choice_for_each_screen_escapes_from_every_start():
    env = gymnasium.make("Cylinder/Maze-v0", observation="index").unwrapped

    def can_finish(choices, starts, path):
        """Backtracking over the choice for each screen that comes up."""
        if path[-1] < 0:
            return not starts or can_finish(choices, starts[1:], starts[:1])
        screen, _ = env.reset(options={"start": path[-1]})
        for action in [choices[screen]] if screen in choices else range(4):
            env.state = path[-1]
            env.step(action)
            cell = env.state.cell
            if cell not in path and can_finish(choices | {screen: action}, starts, [*path, cell]):
                return True
        return False

    assert can_finish({}, [], [17])
    assert not all(can_finish({}, [], [cell]) for cell in range(45, 81))
