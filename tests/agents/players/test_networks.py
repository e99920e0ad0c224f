"""Networks as people have them: tables, modules, their methods, and functions that call them."""

import types
from functools import partial

import numpy as np
import pytest
import scipy.special
import torch
from torch import nn
from torch.distributions import Categorical

from cylinder_agents import GroundTruth, compare, diagnose, evaluate, load_agent, record
from cylinder_agents.core.batch_sizes import in_few_sizes
from cylinder_agents.core.trial import Repetition, try_out
from cylinder_agents.evaluation.evaluate import can_sample
from cylinder_envs import CylinderError, read_episodes

ENV, SHORT = "LadderTiny-v0", {"max_episode_steps": 6}
TRUTH = GroundTruth(ENV, gamma=0.9)
SEEN = TRUTH.observations()
# Small whole numbers, so that every type of float gives the same answers.
WEIGHTS = np.random.default_rng(0).integers(-2, 3, (SEEN.shape[1], 3)).astype(np.float32)
SCORES = SEEN @ WEIGHTS
TABLE = np.zeros(
    (int(load_agent(ENV, "random", observation="index").asked_task.observation_space.n), 3)
)
TABLE[TRUTH.indices()] = SCORES


def linear(weights=WEIGHTS):
    layer = nn.utils.skip_init(nn.Linear, *weights.shape, bias=False)
    layer.weight.data = torch.tensor(weights.T.copy())
    return layer


class ActorCritic(nn.Module):
    """Has no forward, as in CleanRL."""

    def __init__(self):
        super().__init__()
        self.critic = nn.Sequential(linear(WEIGHTS[:, :1] / 4), nn.Dropout())
        self.actor = nn.Sequential(linear(), nn.Dropout())

    def get_value(self, x):
        return self.critic(x.flatten(1))

    def act(self, x):
        return self.actor(torch.from_numpy(x)).argmax(dim=1).numpy()


class Answers(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.net, self.shape = linear(), shape

    def forward(self, x):
        return self.shape(self.net(x))


class TakesRecords(nn.Module):
    """Holds a network that answers with a state too, as a policy of Tianshou's does."""

    def __init__(self):
        super().__init__()
        self.model = Answers(lambda scores: (scores, None))

    def forward(self, batch):
        return self.model(batch.obs)


def of_batches(size):
    return lambda x: x.reshape(size, x.shape[1]) @ WEIGHTS


def calling(module):
    return lambda x: module(x)


def value_of(policy):
    return pytest.approx(TRUTH.values(policy, horizon=6)[TRUTH.starts].mean())


def played_value(agent, deterministic=True):
    return TRUTH.values(agent, horizon=6, deterministic=deterministic)[TRUTH.starts].mean()


def lines_in(error, f):
    names = {"f": f, "np": np, "scipy": scipy, "torch": torch, "types": types}
    return [eval(line, names) for line in str(error.value).split("\n    ")[1:]]


def assert_plays_the_best_score(agent):
    loaded = load_agent(ENV, agent)
    seen = TRUTH.indices() if loaded.options["observation"] == "index" else SEEN
    actions, _ = loaded.predict(seen, deterministic=True, action_masks=TRUTH.action_masks())
    assert actions.tolist() == SCORES.argmax(axis=1).tolist()
    return loaded


@pytest.mark.parametrize(
    ("agent", "name"),
    [
        (TABLE, "your table"),
        (TABLE.argmax(axis=1).tolist(), "your table"),
        (torch.tensor(TABLE).argmax(dim=1).float(), "your table"),
        (lambda x: x @ WEIGHTS, "your function"),
        (lambda x: (x @ WEIGHTS).argmax(axis=1)[:, None] * 1.0, "your function"),
        (lambda x: (x @ WEIGHTS).squeeze(), "your function"),
        (ActorCritic().actor, "your network"),
        (ActorCritic().actor.bfloat16(), "your network"),
        (ActorCritic().act, "act"),
        (calling(ActorCritic().actor.double()), "your function"),
        (partial(lambda net, x: net(x.flatten(1)), linear().bfloat16()), "your function"),
        (Answers(lambda scores: Categorical(logits=scores)), "Answers"),
        (Answers(lambda scores: (scores, None)), "Answers"),
    ],
)
def test_each_kind_of_agent_plays_its_best_action(agent, name):
    assert assert_plays_the_best_score(agent).name == name


def test_a_table_is_scored_compared_and_recorded_as_its_function_is(tmp_path):
    found = compare(ENV, TABLE, linear(), **SHORT)
    assert (found.exact, found.mean_moves_difference, found.a.observes) == (True, 0, "index")
    for name, agent in {"table": TABLE, "module": linear()}.items():
        record(ENV, agent, tmp_path / f"{name}.jsonl", episodes=3, **SHORT)
    one, other = (
        [e.trail.actions for e in read_episodes(file)] for file in tmp_path.glob("*.jsonl")
    )
    assert one == other


def test_a_critic_beside_a_table_is_shown_the_envs_own_observations():
    found = diagnose(ENV, logits=TABLE, v=ActorCritic().bfloat16().get_value, gamma=0.9, **SHORT)
    assert found.exact
    assert found.estimate == pytest.approx(SCORES[TRUTH.starts, 0].mean() / 4)


def test_the_modules_that_a_function_calls_are_left_as_they_were():
    net = nn.Sequential(linear(), nn.BatchNorm1d(3))
    net[0].eval()
    for function in calling(net), lambda x: net(torch.tensor(x)):
        assert_plays_the_best_score(function)
    assert (net.training, net[0].training, net[1].training) == (True, False, True)
    assert net[1].num_batches_tracked == 0


@pytest.mark.parametrize("scores", [linear(), lambda x: x @ WEIGHTS], ids=["torch", "numpy"])
def test_scores_are_sampled_only_as_a_distribution(scores, tmp_path):
    with pytest.raises(CylinderError, match="does not say how to sample") as error:
        record(ENV, scores, tmp_path / "none.jsonl", deterministic=False)
    assert not list(tmp_path.iterdir())
    assert not can_sample(load_agent(ENV, scores))
    of_logits, _ = lines_in(error, scores)
    assert played_value(of_logits, False) == value_of(scipy.special.softmax(SCORES, axis=1))


def test_a_distribution_is_scored_exactly_and_never_takes_a_masked_action():
    def masked(x, action_masks):
        return Categorical(logits=net(x).masked_fill(~action_masks, -torch.inf))

    net = linear()
    chances = scipy.special.softmax(np.where(TRUTH.action_masks(), SCORES, -np.inf), axis=1)
    score = evaluate(ENV, masked, deterministic=False, **SHORT)
    expected = GroundTruth(ENV).values(chances, horizon=6)[TRUTH.starts].mean()
    assert (score.exact, score.mean_return) == (True, pytest.approx(expected))


BY_OBSERVATION = {tuple(seen): row.argmax() for seen, row in zip(SEEN, SCORES, strict=True)}


@pytest.mark.parametrize(
    ("agent", "message", "cause"),
    [
        (ActorCritic(), "no forward", NotImplementedError),
        (Answers(lambda scores: (scores, scores[:, 0] / 7)), "a tuple of 2", type(None)),
        (Answers(lambda s: {"value": s[:, 0] / 7, "logits": s}), "a dict of 2", type(None)),
        (TakesRecords(), "has no attribute 'obs'", AttributeError),
        (lambda x: BY_OBSERVATION[tuple(x)], "must take a batch.*unhashable", TypeError),
        (lambda x: int((x @ WEIGHTS).argmax()), "a batch of 7", type(None)),
        (lambda x, action_masks: BY_OBSERVATION[tuple(x)], "must take a batch", TypeError),
        (of_batches(1), "of any size", ValueError),
        (of_batches(64), "of any size", ValueError),
    ],
)
def test_an_error_shows_the_one_line_that_works(agent, message, cause):
    with pytest.raises(CylinderError, match=message) as error:
        evaluate(ENV, agent)
    assert type(error.value.__cause__) is cause
    (mended,) = lines_in(error, agent)
    assert_plays_the_best_score(mended)


def test_the_line_for_a_critic_picks_the_values():
    both = Answers(lambda scores: (scores, scores[:, :1]))
    with pytest.raises(CylinderError, match="given as v must answer") as error:
        diagnose(ENV, "optimal", v=both, gamma=0.9)
    (mended,) = lines_in(error, both)
    found = diagnose(ENV, "optimal", v=mended, gamma=0.9)
    assert found.estimate == pytest.approx(SCORES[TRUTH.starts, 0].mean())


@pytest.mark.parametrize(
    "chances",
    [scipy.special.softmax(TABLE, axis=1), Answers(lambda scores: (scores.softmax(1), None))],
    ids=["table", "module"],
)
def test_probabilities_are_not_taken_for_logits(chances):
    with pytest.raises(CylinderError, match="gives probabilities") as error:
        diagnose(ENV, logits=chances)
    (mended,) = lines_in(error, chances)
    found = diagnose(ENV, logits=mended, gamma=0.9, deterministic=False)
    expected = TRUTH.values(scipy.special.softmax(SCORES, axis=1))[TRUTH.starts].mean()
    assert found.policy_value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (TABLE[1:], "must have a row for each"),
        ([[1, 2], [3]], "of one length"),
        (TABLE * np.nan, "NaN"),
        (np.full(len(TABLE), 0.5), "whole numbers from 0 to 2"),
        (np.full(len(TABLE), -1), "whole numbers from 0 to 2"),
        (lambda x: torch.distributions.Bernoulli(torch.ones(len(x), 3)), "categorical"),
    ],
)
def test_what_has_no_remedy_is_refused_with_none(agent, message):
    with pytest.raises(CylinderError, match=message) as error:
        evaluate(ENV, agent)
    assert "\n" not in str(error.value)


def test_a_crash_stays_the_users_own_and_says_what_was_given():
    with pytest.raises(RuntimeError, match=r"(?s)cannot be multiplied.*has the shape \(28,\)"):
        evaluate(ENV, calling(linear(WEIGHTS[1:])))


def test_a_module_of_one_hot_vectors_is_shown_how_to_take_indices():
    module = linear(TABLE.astype(np.float32))
    with pytest.raises(RuntimeError) as error:
        load_agent(ENV, module, observation="index")
    (mended,) = lines_in(types.SimpleNamespace(value=error.value.__notes__[0]), module)
    assert_plays_the_best_score(load_agent(ENV, mended, observation="index"))


def test_batches_of_any_size_are_asked_in_three():
    def double(x, _masks):
        sizes.add(len(x))
        return 2 * x

    sizes = set()
    for count in 1, 2, 64, 65, 300, 1024, 2500:
        assert in_few_sizes(double, np.arange(count), None).tolist() == [*range(0, 2 * count, 2)]
    assert sizes == {1, 64, 1024}


def test_only_a_function_that_calls_jax_is_asked_in_few_sizes():
    def scores(x):
        sizes.add(len(x))
        return x @ WEIGHTS

    def run(agent):
        sizes.clear()
        score = evaluate(ENV, agent, episodes=1500, **SHORT)
        return score.mean_moves, diagnose(ENV, q=agent, gamma=0.9, **SHORT).estimate

    sizes, jitted = set(), pytest.importorskip("jax").jit(scores)
    plain = run(scores)
    assert len(sizes) > 4
    assert (run(lambda x: np.asarray(jitted(x))), sizes) == (plain, {1, 7, 64, 1024})
    assert (run(jitted), sizes) == (plain, set())
    centred = load_agent(ENV, lambda x: jitted(x - x.mean(axis=0)), max_episode_steps=300)
    trial = try_out(centred, True, centred.task.draw_starts(9, 0), 0)
    assert trial.repetition is Repetition.DEPENDS_ON_BATCH
