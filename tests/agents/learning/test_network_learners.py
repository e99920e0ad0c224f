"""PQN and GruPPO, on games small enough to learn in seconds."""

import gymnasium
import numpy as np
import pytest
import torch

from cylinder_agents import GroundTruth, diagnose, evaluate, load_agent, train
from cylinder_agents.core.rollout import Rollout
from cylinder_agents.learning.gru_ppo import Gru
from cylinder_agents.learning.trainer import lambda_returns
from cylinder_envs import CylinderError

TINY = "LadderTiny-v0"


@pytest.fixture
def trained(tmp_path):
    def run(algorithm, env, steps, hyperparameters="", extra="", n_envs=128):
        (tmp_path / "mine.toml").write_text(
            f'env = "{env}"\nalgorithm = "{algorithm}"\nsteps = {steps}\nn_envs = {n_envs}\n'
            f"evaluations = 1\n{extra}\nhyperparameters = {{ {hyperparameters} }}"
        )
        return train(tmp_path / "mine.toml", tmp_path / "run")

    return run


@pytest.mark.parametrize("sticky", [0, 0.25])
def test_pqn_learns_the_true_action_values_and_is_scored_exactly(trained, sticky):
    settings = "net_arch = [48, 48], gamma = 0.8, learning_rate = { start = 0.01, end = 0.0 }"
    run = trained("PQN", TINY, 130_000, settings, f"options.sticky = {sticky}")
    score, found = evaluate(TINY, run), diagnose(TINY, run)
    assert (score.exact, score.win_rate) == (True, pytest.approx(1))
    assert score.ratio < 1.05
    truth = GroundTruth(TINY, gamma=0.8, sticky=sticky)
    assert found.estimate == pytest.approx(truth.values()[truth.starts].mean(), abs=0.1)


def test_only_with_its_gru_does_ppo_get_out_of_a_maze_that_needs_memory(trained, tmp_path):
    maze = "options = { level = 0, size = 7 }\ntraining_options.reward = 'shaped'"
    run = trained("GruPPO", "Maze-v0", 200_000, "gru_size = 32, width = 32, reward_scale = 3", maze)
    score = evaluate("Maze-v0", run)
    assert (score.exact, score.win_rate) == (True, 1)
    assert score.mean_moves < evaluate("Maze-v0", "memoryless", level=0, size=7).mean_moves
    assert diagnose("Maze-v0", run).estimate == pytest.approx(0.6, abs=0.3)


def test_ppo_learns_to_foresee_which_moves_are_paid(trained):
    maze = "options = { level = 0, size = 3, reward = 'shaped' }"
    settings = "gru_size = 32, width = 32, n_steps = 16, ent_coef = 5.0, payoff_coef = 5.0"
    agent = load_agent("Maze-v0", trained("GruPPO", "Maze-v0", 60_000, settings, maze))
    envs = gymnasium.make_vec("Cylinder/Maze-v0", 500, level=0, size=3, reward="shaped")
    (seen, info), memory = envs.reset(seed=0), torch.zeros(500, 32)
    random, foreseen, paid = np.random.default_rng(0), [], []
    for _ in range(5):  # no episode can be over yet
        outputs = agent.policy._network(torch.tensor(seen)[None], memory, torch.ones(1, 500))
        keys = (random.random((500, 4)) * info["action_mask"]).argmax(axis=1)
        foreseen.append((outputs.payoff_logits[0, range(500), keys] > 0).numpy())
        (seen, rewards, *_, info), memory = envs.step(keys), outputs.memory
        paid.append(rewards > 0)
    assert 0.3 < np.mean(paid) < 0.7
    assert np.mean(np.equal(foreseen, paid)) > 0.9


@pytest.mark.parametrize(
    ("algorithm", "env", "options", "settings"),
    [
        ("PQN", TINY, "observation = 'pixels'", "n_steps = 3, q_lambda = 0.5"),
        ("PQN", "Maze-v0", "observation = 'index'", "precision = 'bfloat16', device = 'auto'"),
        ("GruPPO", TINY, "observation = 'raw'", "gru_size = 0, n_steps = 4"),
        ("GruPPO", "Maze-v0", "observation = 'index'", "precision = 'bfloat16', n_steps = 4"),
    ],
)
def test_they_take_any_observation_and_heed_the_masks(trained, algorithm, env, options, settings):
    short = f"options = {{ {options}, max_episode_steps = 10 }}"
    run = trained(algorithm, env, 64, f"{settings}, gamma = 0.7", short, n_envs=8)
    agent = load_agent(env, run)
    single = gymnasium.make(f"Cylinder/{env}", **agent.options)
    (observation, _), memory = single.reset(seed=0), None
    for deterministic in (True, False):
        for key in range(single.action_space.n):
            mask = np.arange(single.action_space.n) == key
            action, memory = agent.predict(observation, memory, None, deterministic, mask)
            assert action == key
    with pytest.raises(CylinderError, match="trained with masks"):
        agent.predict(observation)
    if algorithm == "GruPPO":  # only without memory is its sampled play a table
        assert evaluate(env, run, deterministic=False).exact == ("gru_size" in settings)


def test_as_many_episodes_as_the_gru_has_units_are_still_played_together():
    agent = load_agent("Maze-v0", "pretrained:maze-gru")
    rollout, starts = Rollout(agent), agent.task.draw_starts(65, 0)
    assert agent.policy._network.memory_size == 64
    assert (rollout.play(starts[:64]).moves == rollout.play(starts).moves[:64]).all()
    assert not rollout.one_at_a_time


def test_the_gru_is_torchs_with_its_memory_cleared_where_an_episode_begins():
    torch.manual_seed(0)
    ours, theirs = Gru(3, 5), torch.nn.GRUCell(3, 5)
    theirs.weight_ih, theirs.bias_ih = ours.from_input.weight, ours.from_input.bias
    theirs.weight_hh = ours.from_memory.weight
    torch.nn.init.zeros_(theirs.bias_hh)
    inputs, memory, goes_on = torch.randn(4, 2, 3), torch.randn(2, 5), torch.ones(4, 2)
    goes_on[2, 1] = 0
    found = ours(inputs, memory, goes_on)
    for step in range(4):
        memory = theirs(inputs[step], memory * goes_on[step, :, None])
        assert torch.allclose(found[step], memory, atol=1e-6)


def test_a_time_out_is_bootstrapped_and_a_win_is_not():
    rewards, later = np.full((3, 3), -1.0), np.arange(9.0).reshape(3, 3)
    won, ended = np.zeros((2, 3, 3), np.bool_)
    won[1, 0] = ended[1, 0] = ended[1, 1] = True
    returns = lambda_returns(rewards, later, won, ended, gamma=0.5, trace=1)
    assert returns[0].tolist() == [-1 - 0.5, -1 - 0.5 + 0.25 * 4, -1 - 0.5 - 0.25 + 0.125 * 8]
    assert (lambda_returns(rewards, later, won, ended, 0.5, 0)[0] == -1 + 0.5 * later[0]).all()


@pytest.mark.parametrize(
    ("algorithm", "settings", "message"),
    [
        ("PQN", "temprature = 1", "Did you mean 'temperature'"),
        ("PQN", "net_arch = [1_000_000, 1_000_000]", "GiB, mostly for the network"),
        ("PQN", f"net_arch = [{10**30}]", r"cannot build this network \(net_arch\)"),
        ("PQN", "learning_rate = 1e30", "diverged"),
        ("GruPPO", "n_minibatches = 500", "cannot be more than n_envs"),
        ("GruPPO", "n_steps = 1_000_000_000", "GiB"),
    ],
)
def test_what_they_cannot_do_is_named(trained, algorithm, settings, message):
    with pytest.raises(CylinderError, match=message):
        trained(algorithm, TINY, 2048, settings)
