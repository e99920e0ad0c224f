"""A move limit that follows the options, through each way in which Gymnasium makes an env."""

import copy
import inspect
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs import registration
from gymnasium.envs.registration import EnvSpec

from cylinder_envs import CylinderError, Game, register

ID, SMALL, SMALL_LIMIT = "Cylinder/Maze-v0", {"level": 0, "size": 3}, 23  # 200 * 9 / 81, rounded up


def first_time_out(env):
    """Pressing down never wins."""
    env.reset(seed=0)
    key = np.ones(env.action_space.shape, dtype=int)
    return next(move for move in range(1, 251) if np.all(env.step(key)[3]))


@pytest.mark.parametrize(("given", "limit"), [(None, SMALL_LIMIT), (200, 200), (7, 7)])
def test_it_does_not_depend_on_the_names_inside_gymnasium(given, limit):
    renamed = dict(vars(registration))
    for function in (registration.make, registration.make_vec):
        exec(inspect.getsource(function).replace("env_spec", "another_name"), renamed)
    options = SMALL | ({"max_episode_steps": given} if given else {})
    assert first_time_out(renamed["make"](ID, **options)) == limit
    for mode in ("sync", "vector_entry_point"):
        assert first_time_out(renamed["make_vec"](ID, 2, mode, **options)) == limit


def test_the_ids_own_limit_is_meant_as_it_stands_when_a_user_gives_it():
    usual = gymnasium.spec(ID).max_episode_steps
    for given in (usual, usual, pickle.loads(pickle.dumps(usual))):
        env = gymnasium.make(ID, max_episode_steps=given, **SMALL)
        assert first_time_out(env) == first_time_out(gymnasium.make(env.spec)) == 200
        for mode in ("sync", "vector_entry_point"):
            envs = gymnasium.make_vec(ID, 2, mode, max_episode_steps=given, **SMALL)
            assert first_time_out(envs) == 200
        assert first_time_out(gymnasium.make(ID, **SMALL)) == SMALL_LIMIT


def test_an_env_has_only_the_usual_wrappers_and_leaves_the_registered_spec_alone():
    before = gymnasium.spec(ID).to_json()
    env = gymnasium.make(ID, **SMALL)
    assert str(env).startswith("<TimeLimit<OrderEnforcing<PassiveEnvChecker<CylinderEnv")
    assert (env.spec.max_episode_steps, env.spec.additional_wrappers) == (SMALL_LIMIT, ())
    gymnasium.make_vec(ID, 1, "sync", **SMALL)
    assert gymnasium.spec(ID).to_json() == before
    assert first_time_out(gymnasium.make_vec(EnvSpec.from_json(before))) == 200
    assert first_time_out(copy.deepcopy(gymnasium.spec(ID)).make(**SMALL)) == SMALL_LIMIT


def test_a_game_may_not_have_its_own_meaning_for_sticky():
    class Glue(Game):
        def __init__(self, sticky=False, **options): ...

    with pytest.raises(CylinderError, match="has the option sticky, so rename Glue's"):
        register("Glue-v0", Glue, 10)
    assert "Cylinder/Glue-v0" not in gymnasium.registry
