import gymnasium
import numpy as np
import pytest

from cylinder_agents import evaluate, load_agent
from cylinder_agents.core.task import Task
from cylinder_agents.players.builtin import builtin_names
from cylinder_envs import CylinderError
from cylinder_envs.core.state import flatten
from cylinder_envs.core.trail import Trail
from cylinder_envs.ladder import State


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
    assert score.win_rate > 0.95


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


def test_on_the_classic_maze_the_memoryless_player_just_presses_up():
    score = evaluate("MazeClassic-v0", "memoryless", episodes=36)
    assert (score.mean_moves, score.exact) == (7.5, False)


def test_builtin_agents_play_on_through_a_batchs_endings(env_id):
    for name in set(builtin_names(type(Task.of(env_id).game))) - {"random", "memoryless"}:
        agent = load_agent(env_id, name)
        envs = gymnasium.make_vec(f"Cylinder/{env_id}", 2, **agent.options)
        (observation, _), state, wins = envs.reset(seed=0), None, 0
        begins = ended = np.zeros(2, dtype=bool)
        while wins < 4:
            actions, state = agent.policy.predict(observation, state, begins)
            observation, _, won, timed_out, _ = envs.step(actions)
            assert not timed_out.any()
            begins, ended, wins = ended, won, wins + won.sum()


@pytest.mark.parametrize("agent", ["optimal", "greedy"])
@pytest.mark.parametrize(
    "observation", [np.array([4_000_000]), np.zeros(131), [9] * 9, [8, 8, 8, 8, 1, 1, 1, 1, 1]]
)
def test_the_wrong_observation_never_reaches_compiled_code(agent, observation):
    with pytest.raises(CylinderError, match=r"agent\.options|speed_sum=8"):
        load_agent("Ladder-v0", agent).policy.predict(observation)
