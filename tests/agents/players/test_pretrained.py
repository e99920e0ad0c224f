"""The shipped agents against the results page, and the page against the saved results."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from cylinder_agents import evaluate, load_agent
from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.learning.config import load_config
from cylinder_agents.learning.run import Run
from cylinder_agents.players.pretrained import WEIGHTS, pretrained_names
from cylinder_envs import CylinderError
from cylinder_envs.registry import env_specs, make_game

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
SHIPPED = [(env, agent) for env in env_specs() for agent in pretrained_names(env)[1:]]


def as_measured(config):
    """The page says that the configs with an automatic precision were trained in bfloat16."""
    if config is None or config["hyperparameters"].get("precision") != "auto":
        return config
    assert f"`{config['name']}`" in PAGE.partition("were trained in bfloat16")[0].split("\n\n")[-1]
    return config | {"hyperparameters": config["hyperparameters"] | {"precision": "bfloat16"}}


@pytest.fixture
def results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import results

    return results


@pytest.mark.parametrize(("env", "agent"), SHIPPED)
def test_a_shipped_agent_scores_its_documented_figure(env, agent):
    name = re.escape(agent.partition(":")[2])
    figure = re.search(rf"\| `{name}` \| \*\*≈?([\d.]+)\*\*", PAGE)[1]
    if env == "Ladder-v0" and not agent.endswith("+search"):
        # The page has all 1,082,565 starts, which takes up to a minute for each agent.
        low, high = evaluate(env, agent, episodes=8000).mean_moves_interval
        assert float(figure) == pytest.approx((low + high) / 2, abs=high - low)
    else:
        score = evaluate(env, agent, **({"levels": "test"} if env == "MazeRandom-v0" else {}))
        assert float(figure) == pytest.approx(score.mean_moves, abs=0.005 if score.exact else 0.05)
        assert score.exact or "{:.2f} to {:.2f}".format(*score.mean_moves_interval) in PAGE


def test_the_pages_are_what_the_saved_results_give(results):
    for path, text in results.pages(results.Saved()).items():
        assert text == path.read_text(encoding="utf-8"), "run scripts/results.py"


@pytest.mark.parametrize("suite", ["reference", "difficulty"])
def test_the_saved_results_are_of_the_shipped_configs_and_every_seed(results, suite):
    saved = {
        (row.env, row.dial_value, row.agent, s.seed): row.config and row.config.changed(seed=s.seed)
        for row in results.Saved(suite).rows
        for s in row.scores
    }
    planned = {
        (j.env, j.dial_value, j.agent_name, j.seed): j.config for j in load_suite(suite).jobs
    }
    assert saved.keys() == planned.keys()
    for job, config in saved.items():
        assert as_measured(config and config.model_dump()) == as_measured(planned[job])


@pytest.mark.parametrize("suite", ["reference", "difficulty"])
def test_a_saved_score_is_called_exact_only_if_it_has_every_start(results, suite):
    for row in results.Saved(suite).rows:
        options = {"levels": "test"} if row.env == "MazeRandom-v0" else {}
        starts = len(make_game(row.env, options).starts)
        assert all(score.episodes == starts for score in row.scores if score.exact), row.name


def test_the_model_free_track_has_just_those_who_see_what_the_bare_id_shows(results):
    for row in results.Saved().trained():
        plain, seen = (
            gymnasium.make(f"Cylinder/{row.env}", **options).reset(seed=0)[0]
            for options in ({}, row.config.options)
        )
        is_unaided = np.array_equal(plain, seen) and row.config.algorithm != "ValueLearning"
        assert results.is_model_free(row) == is_unaided, row.name


def test_the_weights_are_the_median_seeds_and_small(results):
    for row in results.Saved().shipped():
        run = Run.open(WEIGHTS / row.agent)
        shipped = load_config(row.agent).changed(seed=row.median.seed)
        assert as_measured(run.config.model_dump()) == as_measured(shipped.model_dump())
        if row.name == row.agent:
            assert row.median.mean_moves == sorted(score.mean_moves for score in row.scores)[2]
    assert sum(path.stat().st_size for path in WEIGHTS.rglob("*")) < 8_000_000


def test_pretrained_alone_is_the_best_for_the_env(env_id, results):
    rows = [row for row in results.Saved().shipped() if row.env == env_id]
    assert load_agent(env_id, "pretrained").name == min(rows, key=lambda r: r.median.ratio).name


@pytest.mark.parametrize(
    ("agent", "options", "message"),
    [
        ("pretrained:maze-pop", {}, "Did you mean 'maze-ppo'"),
        ("pretraind", {}, "Did you mean 'pretrained'"),
        ("pretrained:ladder-ppo", {}, "The agent ladder-ppo observes"),
        ("pretrained:maze-ppo", {"history": 1}, "options it was trained with"),
    ],
)
def test_a_shipped_agent_that_does_not_fit_is_named(agent, options, message):
    with pytest.raises(CylinderError, match=message):
        load_agent("Maze-v0", agent, **options)


def test_a_misfit_names_the_option_it_was_trained_with():
    with pytest.raises(CylinderError, match="trained with: Ladder-v0 with speed_sum=8"):
        load_agent("Ladder-v0", "pretrained", speed_sum=4)


def test_a_loaded_agent_and_its_bare_policy_score_as_its_name_does():
    agent = load_agent("Ladder-v0", "pretrained:ladder-ppo")  # `forecast` keeps the shape
    forms = "pretrained:ladder-ppo", agent, agent.policy
    assert len({evaluate("Ladder-v0", form, episodes=50).mean_moves for form in forms}) == 1
    with pytest.raises(CylinderError, match="already loaded for Ladder-v0"):
        evaluate("LadderClassic-v0", agent)


def test_in_a_loop_of_ones_own_each_best_agent_wins(env_id):
    agent = load_agent(env_id, "pretrained")
    env = gymnasium.make(f"Cylinder/{env_id}", **agent.options)
    (observation, info), state, won, timed_out = env.reset(seed=0), None, False, False
    while not (won or timed_out):
        action, state = agent.predict(observation, state, None, True, info["action_mask"])
        observation, _, won, timed_out, info = env.step(action)
    assert won


def test_an_agent_that_needs_masks_refuses_to_play_without():
    agent = load_agent("MazeTreasure-v0", "pretrained")
    observation, _ = gymnasium.make("Cylinder/MazeTreasure-v0", **agent.options).reset(seed=0)
    with pytest.raises(CylinderError, match="trained with masks"):
        agent.predict(observation)
