"""Diagnoses against known figures, against GroundTruth, and against episodes played by hand."""

import json
from collections import defaultdict
from dataclasses import astuple

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN

from cylinder_agents import GroundTruth, diagnose, evaluate, load_agent, make_vec_env
from cylinder_envs import CylinderError

SMALL = {"speed_sum": 1, "observation": "index", "gamma": 0.9, "reward": "shaped"}


@pytest.fixture(scope="module")
def truth():
    return GroundTruth("Ladder-v0", **SMALL)


@pytest.fixture(scope="module")
def noisy(truth):
    """Action values that are a little too high, and wrong enough to loop here and there."""
    values = truth.action_values()
    return values + np.random.default_rng(0).normal(0.01, 0.01, values.shape)


def assert_parts_add_up(found):
    assert found.loss
    for parts in found.loss.values():
        assert sum(part.loss for part in parts) == pytest.approx(found.gap, rel=1e-9, abs=1e-11)


def test_the_true_action_values_have_nothing_wrong(truth):
    best = truth.action_values()
    found = diagnose("Ladder-v0", q=lambda rows: best[rows], **SMALL)
    assert (found.method, found.exact, found.stuck, found.loops) == ("computed", True, 0, [])
    assert (found.gap, found.win_error, found.fitted_gamma) == pytest.approx((0, 0, 0.9), abs=1e-12)
    for figures in (found.starts, found.visited, found.all_states, *found.by_distance):
        assert (figures.true_error, figures.bellman_error) == pytest.approx((0, 0), abs=1e-12)
        assert (figures.best_first, figures.above_optimal) == (pytest.approx(1), 0)
    values = truth.values()
    assert diagnose("Ladder-v0", v=lambda rows: values[rows], **SMALL).gap == pytest.approx(
        0, abs=1e-12
    )


def test_every_figure_is_what_the_ground_truth_gives_by_hand(truth, noisy):
    found = diagnose("Ladder-v0", q=lambda rows: noisy[rows], **SMALL)
    rows, actions, estimate = np.arange(len(truth)), noisy.argmax(axis=1), noisy.max(axis=1)
    own, best, q = truth.values(actions), truth.values(), truth.action_values()
    target = (truth.rewards() + 0.9 * truth.next_values(estimate))[rows, actions]
    by_row = {
        "estimate": estimate,
        "policy_value": own,
        "optimal_value": best,
        "overestimation": estimate - own,
        "true_error": abs(estimate - own),
        "bellman_error": abs(target - estimate),
        "best_first": q[rows, actions] > best - 1e-12,
    }
    visits = GroundTruth("Ladder-v0", speed_sum=1).occupancy(actions, horizon=100)
    sets = [
        (found.starts, np.isin(rows, truth.starts)),
        (found.visited, visits),
        (found.all_states, None),
    ]
    sets += [(row, truth.distances == row.distance) for row in found.by_distance]
    for figures, weights in sets:
        for name, values in by_row.items():
            assert getattr(figures, name) == pytest.approx(np.average(values, weights=weights)), (
                name
            )

    assert_parts_add_up(found)
    loss, tiers = (
        truth.occupancy(actions) * (best - q[rows, actions]),
        rows // (len(truth) // 4) + 1,
    )
    assert [part.loss for part in found.loss["tier"]] == pytest.approx(np.bincount(tiers, loss)[1:])
    assert (
        0
        < found.stuck
        == pytest.approx(
            np.isinf(GroundTruth("Ladder-v0", speed_sum=1).values(actions)[truth.starts]).mean()
        )
    )
    env = gymnasium.make("Cylinder/Ladder-v0", speed_sum=1, observation="index")
    for loop in found.loops:
        first = row = env.reset(options={"start": loop.states[0]})[0]
        for move in range(loop.length):
            assert move >= len(loop.keys) or loop.keys[move] == str(actions[row])
            row = env.step(actions[row])[0]
        assert row == first


def test_a_sample_is_labelled_fixed_and_near_the_whole(noisy):
    whole, sample, again = (
        diagnose("Ladder-v0", q=lambda rows: noisy[rows], episodes=n, **SMALL)
        for n in (None, 2000, 2000)
    )
    assert (sample.method, sample.exact, sample == again) == ("sampled", False, True)
    assert_parts_add_up(sample)
    assert sample.stuck == pytest.approx(whole.stuck, abs=0.04)
    for name in ("starts", "visited", "all_states"):
        assert vars(getattr(sample, name)) == pytest.approx(vars(getattr(whole, name)), abs=0.03)


@pytest.mark.parametrize(
    ("env", "optimum"), [("Maze-v0", -22.67395), ("MazeTreasure-v0", -55.05670)]
)
@pytest.mark.parametrize("agent", ["random", "wall-follower"])
def test_in_a_maze_perfect_play_sees_only_the_screen(env, optimum, agent):
    found = diagnose(env, agent, gamma=0.99)
    assert (round(found.optimal_value, 5), found.exact, found.all_states) == (optimum, True, None)
    assert (found.estimate, set(found.loss)) == (None, {"distance", "cell"})
    assert_parts_add_up(found)
    assert min(part.loss for part in found.loss["cell"]) > 0  # luck is charged to no cell


def test_the_optimal_player_loses_nothing_and_the_omniscient_one_is_held_to_what_it_sees():
    for agent, moves in (("optimal", 932 / 36), ("omniscient", 908 / 36)):
        found = diagnose("Maze-v0", agent)
        assert (found.policy_value, found.optimal_value) == pytest.approx((-moves, -moves))
        assert (found.loss["cell"], found.visited.best_first) == ([], pytest.approx(1))


@pytest.mark.heavy
def test_a_recurrent_agent_is_judged_by_what_it_could_know_under_its_own_objective():
    agent = load_agent("Maze-v0", "pretrained:maze-lstm", reward="shaped")
    env, returns, estimates = (
        gymnasium.make("Cylinder/Maze-v0", **agent.options),
        defaultdict(list),
        {},
    )
    for cell in range(45, 81):
        (seen, _), state, memory, won = env.reset(options={"start": cell}), None, None, False
        histories, rewards = [b""], []
        while not won:
            histories.append(histories[-1] + seen.tobytes())
            (estimates[histories[-1]],), memory = agent.policy.estimates(seen[None], memory)
            action, state = agent.predict(seen, state, deterministic=True)
            seen, reward, won, _, _ = env.step(action)
            rewards.append(reward)
        for move, history in enumerate(histories[1:]):
            returns[history].append(np.polyval(rewards[move:][::-1], 0.97))
    errors = [abs(estimates[h] - np.mean(found)) for h, found in returns.items() for _ in found]

    class Greedy:
        estimates, objective = staticmethod(agent.policy.estimates), agent.policy.objective

        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return agent.policy.predict(observation, state, episode_start, True)

    found = diagnose("Maze-v0", Greedy(), **agent.options)
    assert astuple(found.critic)[:4] == ("greedy", 0.97, "shaped", "every-start")
    assert found.visited.true_error == pytest.approx(np.mean(errors), abs=1e-6)

    found, score = (use("Maze-v0", "pretrained:maze-lstm") for use in (diagnose, evaluate))
    assert astuple(found.critic)[:3] == ("sampled", 0.97, "shaped")
    assert (found.reward, found.gamma, found.method) == ("moves", 1, "every-start")
    assert found.gap == found.wasted_moves == pytest.approx(score.mean_moves - 932 / 36)
    assert_parts_add_up(found)
    assert 0 < found.entropy < np.log(4) / 2
    assert diagnose("Maze-v0", "pretrained:maze-lstm", reward="sparse").visited.true_error == (
        found.visited.true_error
    )


@pytest.mark.parametrize(
    "objective", [{"gamma": 0.9}, {"gamma": 1, "reward": "sparse"}, {"gamma": 1}], ids=str
)
def test_a_stuck_agent_gets_the_same_diagnosis_with_or_without_memory(objective):
    class Up:
        def __init__(self, has_memory):
            self.has_memory = has_memory

        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return np.full(len(observation), 2), observation if self.has_memory else None

    computed, played = (
        diagnose(
            "Maze-v0",
            Up(has_memory),
            v=lambda seen: seen[:, 0],
            start_cells=[8, 45, 54],
            **objective,
        )
        for has_memory in (False, True)
    )
    assert (computed.method, computed.stuck) == ("computed", pytest.approx(2 / 3))
    assert played.exact == (objective["gamma"] < 1)  # with memory, a loop might yet be left
    assert computed.loops == played.loops
    assert (computed.loops[0].states, computed.loops[0].keys) == ([45], ["7"])
    assert vars(played.visited) == pytest.approx(vars(computed.visited))
    for found in (computed, played):
        assert_parts_add_up(found)
        assert (
            json.loads(json.dumps(found.to_json(), allow_nan=False))["policy_value"] is None
        ) == (objective == {"gamma": 1})


def test_an_sb3_model_brings_its_discount_its_reward_and_its_values():
    model = DQN(
        "MlpPolicy",
        make_vec_env("Ladder-v0", 1, speed_sum=1, reward="sparse"),
        gamma=0.8,
        buffer_size=1,
        seed=0,
    )
    truth = GroundTruth("Ladder-v0", speed_sum=1, reward="sparse", gamma=0.8)
    q = (
        model.q_net(model.policy.obs_to_tensor(truth.observations(truth.starts))[0])
        .detach()
        .numpy()
    )
    found = diagnose("Ladder-v0", model, speed_sum=1)
    assert (found.gamma, found.reward, found.notes) == (0.8, "sparse", [])
    assert found.estimate == pytest.approx(q.max(axis=1).mean(), abs=1e-6)
    assert found.policy_value == pytest.approx(truth.values(model)[truth.starts].mean())


def test_our_own_learners_count_moves(data):
    table = diagnose("Maze-v0", data / "release-1" / "runs" / "QLearning")
    assert (table.gamma, table.reward, table.optimal_value) == (
        1,
        "moves",
        pytest.approx(-908 / 36),
    )
    assert table.all_states.above_optimal > 0.5  # it begins optimistic, and has hardly trained
    value = diagnose("Ladder-v0", "pretrained:ladder-value", episodes=100)
    assert value.policy_value == pytest.approx(
        -evaluate("Ladder-v0", "pretrained:ladder-value", episodes=100).mean_moves
    )
    assert abs(value.starts.overestimation) < 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give an agent, or one function"),
        ({"q": abs, "v": abs}, "Give an agent, or one function"),
        ({"q": lambda seen: seen[:, 0]}, r"action values of shape \(7, 4\)"),
        ({"q": lambda seen: seen[:, :4] * np.nan}, "NaN"),
        ({"v": lambda seen: seen[:, 0]}, "Values alone do not say how to play"),
        ({"agent": "optimal", "reward": "shaped"}, "where the player has been"),
        ({"agent": "optimal", "gamma": -1}, "gamma must be"),
        ({"agent": "optimal", "episodes": 0}, "episodes must be"),
    ],
)
def test_a_bad_request_is_named(arguments, message):
    with pytest.raises(CylinderError, match=message):
        diagnose("Maze-v0", **{"gamma": 1} | arguments)


def test_with_reveal_every_state_counts_once_whatever_key_led_to_it():
    truth = GroundTruth("Maze-v0", gamma=0.5, reveal=True)
    found = diagnose("Maze-v0", q=lambda seen: seen[:, :4], gamma=0.5, reveal=True)
    assert found.all_states.optimal_value == pytest.approx(truth.values().mean(), rel=1e-12)
    assert (found.reference, found.by_distance[0].share) == ("optimal", pytest.approx(1 / 81))

    worst_first, values = np.zeros((199, 4)), np.zeros(199)
    worst_first[truth.indices()] = -GroundTruth("Maze-v0").action_values()
    values[truth.indices()] = truth.values("random")
    assert diagnose("Maze-v0", q=worst_first, gamma=0.5, reveal=True).all_states.best_first == 0
    judged = diagnose("Maze-v0", "random", v=values, gamma=0.5, reveal=True)
    assert judged.all_states.true_error == pytest.approx(0, abs=1e-12)


def test_an_agent_that_wins_after_the_limit_is_not_stuck():
    class Dithers:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            moves = np.where(episode_start, 0, 0 if state is None else state + 1)
            return np.where(moves < 200, 3 * (moves % 2), 2), moves

    found = diagnose("MazeClassic-v0", Dithers(), gamma=0.8, reward="sparse", start_cells=[47])
    assert (found.exact, found.stuck) == (True, 0)
    assert found.visited.policy_value == pytest.approx(np.mean(0.8 ** (205 - np.arange(200))))


def test_estimates_that_do_not_repeat_are_not_exact_and_tensors_are_taken_as_they_come():
    with torch.random.fork_rng():
        network = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.Dropout()).double()
        options = {"gamma": 0.9, "observation": "raw", "start_cells": [8]}
        noisy, steady, by_batch = (
            diagnose("Maze-v0", "optimal", v=function, **options)
            for function in (
                lambda seen: torch.dropout(network[0](torch.tensor(seen).double()), 0.5, True),
                network.forward,
                lambda seen: seen[:, 0] - seen[:, 0].mean(),
            )
        )
    assert (noisy.exact, steady.exact, by_batch.exact) == (False, True, False)
    assert "dropout" in noisy.notes[-1]
    assert steady.notes == []


@pytest.mark.parametrize("episodes", [None, 300])
def test_a_policy_that_samples_unasked_gets_all_its_episodes(episodes):
    random = np.random.default_rng(0)
    found = diagnose(
        "MazeClassic-v0",
        lambda seen: random.choice([2, 2, 3], len(seen)),
        episodes=episodes,
        start_cells=[45],
    )
    assert (found.episodes, found.play, found.stuck) == (episodes or 1000, "sampled", None)


def test_a_sample_of_sampled_play_goes_on_past_the_limit():
    whole, sample = (
        diagnose("MazeClassic-v0", "random", gamma=0.997, episodes=n) for n in (None, 500)
    )
    assert sample.policy_value == pytest.approx(whole.policy_value, rel=0.07)
    assert "may be worth more" in diagnose("Maze-v0", "random", episodes=36).notes[0]


@pytest.mark.parametrize("episodes", [None, 200])
def test_keys_that_are_masked_and_never_pressed_are_not_ranked(episodes):
    settings = {"gamma": 0.9, "observation": "index"}
    truth = GroundTruth("LadderTiny-v0", **settings)
    untrained = np.where(truth.action_masks(), truth.action_values(), 5)

    def masking(seen, action_masks):
        return np.where(action_masks, untrained[seen], -np.inf).argmax(axis=1)

    careful, careless = (
        diagnose(
            "LadderTiny-v0", agent, q=lambda seen: untrained[seen], episodes=episodes, **settings
        )
        for agent in (masking, None)
    )
    assert (careful.gap, careful.all_states.best_first) == pytest.approx((0, 1))
    assert careless.all_states.best_first < 0.8
