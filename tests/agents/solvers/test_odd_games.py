"""Games and rewards on which the usual short cuts give wrong figures."""

from enum import IntEnum
from typing import ClassVar, NamedTuple

import gymnasium
import numpy as np
import pytest

from cylinder_agents import GroundTruth, diagnose, evaluate
from cylinder_envs import WON, CylinderError, Game, Rules, register


class Place(NamedTuple):
    at: int


class Event(IntEnum):
    WON = WON
    STEPPED = 1
    GAINED = 2
    PAID = 3


def start_at(setup, number):
    return Place(number)


def screen(setup, state):
    return state


def useful(setup, shown):
    return True, True


def wait_or_pay_a_toll(setup, state, action):
    if state.at == 0:
        return Place(action), 1 + action
    return Place(state.at + 1), 3 if state.at == 1 else 0


def walk_beside_a_pit(setup, state, action):
    if state.at == 0:
        return state, 1
    return Place(state.at + 2 * action - 1), 0 if state.at + action == 9 else 1 + action


class Toll(Game[Place]):
    keys, events, starts, screen_sizes = ("w", "g"), Event, range(1), (10,)
    shaped_rewards: ClassVar = {Event.WON: 0.25, Event.GAINED: 1.0, Event.PAID: -0.5}
    rules = Rules(start_at, wait_or_pay_a_toll, screen, useful)


class Pit(Toll):
    starts = range(0, 9, 2)
    shaped_rewards: ClassVar = {Event.WON: 1.0, Event.STEPPED: -0.01, Event.GAINED: -0.02}
    rules = Rules(start_at, walk_beside_a_pit, screen, useful)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    def by_name(reference):
        return globals()[reference.rpartition(":")[2]]

    monkeypatch.setattr("cylinder_envs.registry.load_env_creator", by_name)
    register("Toll-v0", Toll, 20), register("Pit-v0", Pit, 20)
    yield
    del gymnasium.registry["Cylinder/Toll-v0"], gymnasium.registry["Cylinder/Pit-v0"]


def test_a_value_that_no_policy_attains_is_refused():
    with pytest.raises(CylinderError, match="optimal values cannot be computed"):
        GroundTruth("Toll-v0", reward="shaped").values()
    assert GroundTruth("Toll-v0", reward="shaped", gamma=0.5).values()[0] == 1 - 0.25 + 0.0625


def test_a_start_that_cannot_be_won_among_starts_that_skip_numbers():
    score = evaluate("Pit-v0", "optimal")
    assert (score.mean_moves, score.ratio, score.win_rate) == ((20 + 7 + 5 + 3 + 1) / 5, 1, 0.8)
    envs = gymnasium.make_vec("Cylinder/Pit-v0", 100)
    envs.reset(seed=0)
    assert {state.at for state in envs.states} == {0, 2, 4, 6, 8}

    truth = GroundTruth("Pit-v0", reward="shaped")
    assert truth.values()[[truth.row_of(Place(0)), truth.row_of(Place(7))]].tolist() == [
        -np.inf,
        0.98,
    ]
    found = diagnose("Pit-v0", "optimal")
    assert (found.gap, found.loss["distance"], found.stuck) == (0, [], pytest.approx(0.2))
