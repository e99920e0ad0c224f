"""The shipped agents against the results page, and the page against the saved results."""

import re
from pathlib import Path

import pytest

from cylinder_agents import evaluate, load_agent
from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.learning.config import load_config
from cylinder_agents.learning.run import Run
from cylinder_agents.pretrained import WEIGHTS, pretrained_names
from cylinder_envs import CylinderError
from cylinder_envs.registry import env_specs

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
SHIPPED = [(env, agent) for env in env_specs() for agent in pretrained_names(env)[1:]]


@pytest.fixture
def results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import results

    return results


@pytest.mark.parametrize(("env", "agent"), SHIPPED)
def test_a_shipped_agent_scores_its_documented_figure(env, agent):
    name = re.escape(agent.partition(":")[2])
    figure = re.search(rf"^\| `{name}` \|.*?\*\*≈?([\d.]+)\*\*", PAGE, re.MULTILINE)[1]
    if env == "Ladder-v0" and not agent.endswith("+search"):
        # The page has all 1,082,565 starts, which takes up to a minute for each agent.
        low, high = evaluate(env, agent, episodes=8000).mean_moves_interval
        assert float(figure) == pytest.approx((low + high) / 2, abs=high - low)
    else:
        score = evaluate(env, agent, **({"levels": "test"} if env == "MazeRandom-v0" else {}))
        assert float(figure) == pytest.approx(score.mean_moves, abs=0.005 if score.exact else 0.05)


def test_the_pages_are_what_the_saved_results_give(results):
    for path, text in results.pages(results.Saved()).items():
        assert text == path.read_text(encoding="utf-8"), "run scripts/results.py"


def test_the_saved_results_are_of_the_shipped_configs_and_every_seed(results):
    saved = {
        (row.env, row.agent, score.seed): row.config and row.config.changed(seed=score.seed)
        for row in results.Saved().rows
        for score in row.scores
    }
    planned = {(j.env, j.agent_name, j.seed): j.config for j in load_suite("reference").jobs}
    assert {job: config and config.model_dump() for job, config in saved.items()} == planned


def test_the_weights_are_the_median_seeds_and_small(results):
    for row in results.Saved().shipped():
        run = Run.open(WEIGHTS / row.agent)
        assert run.config == load_config(row.agent).changed(seed=row.median.seed)
        if row.name == row.agent:
            assert row.median.mean_moves == sorted(score.mean_moves for score in row.scores)[2]
    assert sum(path.stat().st_size for path in WEIGHTS.rglob("*")) < 5_000_000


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
