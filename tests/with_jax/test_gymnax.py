"""`make_gymnax` against the Gymnasium envs. scripts/with_jax.py runs these."""

import re
import runpy
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import jax
import numpy as np
import pytest
from gymnax.environments.spaces import gymnax_space_to_gym_space
from scipy.stats import binomtest, chisquare

from cylinder_agents import GroundTruth, make_gymnax
from cylinder_agents.core.task import Task
from cylinder_agents.solvers.exploring import state_space
from cylinder_envs import TabularEnv

pytestmark = pytest.mark.filterwarnings("default")

DOCS = Path(__file__).parents[2] / "docs"
KEY = jax.random.key(0)
UNLIKELY = 1e-4


def play(env, params, envs, moves):
    """Random play under jit, vmap and scan. Each array is envs by moves."""
    random = np.random.default_rng(0)
    actions = random.integers(env.num_actions, size=(envs, moves))
    keys = jax.random.wrap_key_data(random.integers(2**32, size=(envs, moves + 1, 2), dtype="u4"))

    def one(keys, actions, params):
        def move(carried, given):
            (seen, state, mask), (key, action) = carried, given
            shown, after, reward, ended, cut_off, info = env.step(key, state, action, params)
            kept = {"seen": seen, "state": state, "mask": mask, "action": action, "reward": reward}
            kept |= info | {"terminated": ended, "truncated": cut_off}
            return (shown, after, info["action_mask"]), kept

        seen, state = env.reset(keys[0], params)
        first = seen, state, env.action_mask(state, params)
        return jax.lax.scan(move, first, (keys[1:], actions))[1]

    quickly = {"xla_backend_optimization_level": 0}
    played = jax.jit(jax.vmap(one, (0, 0, None)), compiler_options=quickly)(keys, actions, params)
    return SimpleNamespace(**jax.device_get(played))


def assert_frequencies(counts, chances):
    """`counts` and `chances` are dictionaries by outcome."""
    assert counts.keys() <= chances.keys()
    if len(chances) > 1:
        expected = np.array([*chances.values()]) * counts.total()
        assert chisquare([counts[each] for each in chances], expected).pvalue > UNLIKELY / 100


def assert_plays_as_gymnasium(name, options, env, params, moves):
    """Each episode is played again in the Gymnasium env, with the keys that were pressed."""
    played, world = play(env, params, 32, moves), Task.of(name, options).world
    steady = {"sticky": 0, "show_pressed": options.get("show_pressed", world.sticky > 0)}
    real, space = gymnasium.make(f"Cylinder/{name}", **options | steady), state_space(world)
    assert gymnax_space_to_gym_space(env.observation_space(params)) == real.observation_space
    assert played.seen.dtype == env.observation_space(params).dtype
    pressed, is_over = played.pressed if world.sticky else played.action, True
    for at in np.ndindex(played.action.shape):
        if is_over or not at[1]:
            assert played.state.number[at] in space.starts
            seen, info = real.reset(options={"start": space.state_at(int(played.state.number[at]))})
        assert np.array_equal(played.seen[at], seen)
        assert np.array_equal(played.mask[at], info["action_mask"])
        seen, reward, won, cut_off, info = real.step(pressed[at])
        assert np.array_equal(played.final_observation[at], seen)
        assert np.array_equal(played.final_action_mask[at], info["action_mask"])
        assert played.reward[at] == np.float32(reward)
        assert (played.terminated[at], played.truncated[at]) == (won, cut_off)
        is_over = won or cut_off
    assert played.terminated.any()
    assert (played.truncated & ~played.terminated).any()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LadderTiny-v0", {"reward": "shaped", "sticky": 0.25}),
        ("LadderTiny-v0", {"observation": "raw", "show_pressed": True, "reward": "sparse"}),
        ("LadderTiny-v0", {"observation": "pixels", "sticky": 0.25}),
        ("Maze-v0", {"level": 0, "size": 3}),
        ("Maze-v0", {"level": 0, "size": 3, "observation": "index", "sticky": 0.25}),
        ("MazeTreasure-v0", {"level": 0, "size": 3, "sticky": 0.25, "reveal": True}),
    ],
    ids=str,
)
def test_a_game_plays_as_its_gymnasium_env(name, options):
    options = options | {"max_episode_steps": 20}
    assert_plays_as_gymnasium(name, options, *make_gymnax(name, **options), moves=60)


def test_the_full_ladder_plays_alike_from_small_tables_that_are_not_compiled_in():
    env, params = make_gymnax("Ladder-v0")
    assert_plays_as_gymnasium("Ladder-v0", {}, env, params, moves=110)
    assert sum(table.nbytes for table in jax.tree.leaves(params.tables)) < 250e6
    _, state = env.reset(KEY, params)
    assert len(jax.jit(env.step).lower(KEY, state, 0, params).as_text()) < 200_000


def test_starts_and_slips_come_up_as_often_as_they_should():
    played = play(*make_gymnax("LadderTiny-v0", sticky=0.25, max_episode_steps=4), 500, 40)
    truth, state = GroundTruth("LadderTiny-v0"), played.state
    is_first = state.time == 0
    assert_frequencies(Counter(state.number[is_first]), dict.fromkeys(truth.starts, 1 / 125))
    assert np.array_equal(played.seen[is_first][:, :-3], truth.observations(state.number[is_first]))
    slipped = played.pressed != played.action
    assert not slipped[is_first].any()
    assert np.array_equal(played.pressed[slipped], state.last_key[slipped])
    could = ~is_first & (state.last_key != played.action)
    assert binomtest(slipped.sum(), could.sum(), 0.25).pvalue > UNLIKELY


def from_arrays():
    """Features that begin as bits, uneven starts, and from one to six outcomes for a move."""
    random = np.random.default_rng(0)
    transitions = random.uniform(1, 3, (5, 2, 5)) * (random.random((5, 2, 5)) < 0.6)
    transitions[0, 0], transitions[1, 0] = 0, 1
    transitions /= transitions.sum(axis=2, keepdims=True) + 1
    features = np.eye(5) * [1, 1, 1, 0.5, -2]
    return TabularEnv(transitions, random.normal(size=(5, 2)), [0.5, 0, 0.3, 0.15, 0.05], features)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("FrozenLake-v1", {"desc": ["FHF", "SFF", "FHG"], "max_episode_steps": 7}),
        ("Taxi-v4", {"max_episode_steps": 7}),
        (from_arrays(), {"max_episode_steps": 7}),
    ],
    ids=["lake", "taxi", "arrays"],
)
def test_an_env_with_a_table_plays_as_its_p_says(source, options):
    played = play(*make_gymnax(source, **options), 1000, 28)
    real = (gymnasium.make(source, **options) if isinstance(source, str) else source).unwrapped
    shown = np.asarray(getattr(real, "features", range(len(real.P))))
    states = played.state.number
    assert np.array_equal(played.seen, shown[states])
    assert np.array_equal(played.truncated, played.state.time == 6)
    is_over = (played.terminated | played.truncated)[:, :-1]
    assert np.array_equal(played.state.time[:, 1:] == 0, is_over)
    assert np.array_equal(played.seen[:, 1:][~is_over], played.final_observation[:, :-1][~is_over])
    mask_of = getattr(real, "action_mask", lambda _: np.ones(real.action_space.n))
    assert np.array_equal(played.mask, np.array([*map(mask_of, real.P)])[states])
    starts = {state: chance for state, chance in enumerate(real.initial_state_distrib) if chance}
    assert_frequencies(Counter(states[played.state.time == 0]), starts)

    seen = defaultdict(Counter)
    for at in np.ndindex(states.shape):
        outcome = str(played.final_observation[at].tolist()), played.reward[at]
        seen[states[at], played.action[at]][*outcome, played.terminated[at]] += 1
    for (state, action), counts in seen.items():
        chances = Counter()
        for chance, reached, reward, ends in real.P[state][action]:
            chances[str(shown[reached].tolist()), np.float32(reward), ends] += chance
        assert_frequencies(counts, chances)


def test_the_move_limit_is_a_parameter_and_an_env_may_have_none():
    env, params = make_gymnax(TabularEnv(np.ones((1, 2, 1)), [[1, 2]], [1]))
    _, state = env.reset(KEY)
    late = state.replace(time=np.int32(1_000_000))
    assert not env.step(KEY, late, 0)[4]
    assert env.step(KEY, state, 0, params.replace(max_steps_in_episode=1))[4]
    rewards = [env.step(KEY, state, action)[2] for action in (-1, 0, 1, 2)]
    assert np.array_equal(rewards, [np.nan, 1, 2, np.nan], equal_nan=True)


def test_the_manuals_examples_run():
    pages = "".join(page.read_text("utf-8") for page in [*DOCS.glob("*.md"), DOCS / "../README.md"])
    examples = [b for b in re.findall(r"```python\n(.*?)```", pages, re.S) if "make_gymnax" in b]
    assert examples
    for code in examples:
        exec(code, {})


def test_rejax_learns_and_is_scored_and_diagnosed():
    ran = runpy.run_path(str(DOCS / "examples" / "rejax_ppo.py"))
    score, found = ran["score"], ran["found"]
    assert score.exact
    assert score.ratio < 1.3
    assert 1.3 * found.optimal_value < found.policy_value <= found.optimal_value
    assert found.estimate == pytest.approx(found.policy_value, rel=0.2)
