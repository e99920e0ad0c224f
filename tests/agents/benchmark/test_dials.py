import csv
import json

import numpy as np
import pytest
from scipy import stats

from cylinder_agents import evaluate
from cylinder_agents.benchmark.dials import dials
from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.benchmark.plots import dial_chart
from cylinder_agents.benchmark.report import write_report
from cylinder_agents.benchmark.summary import summarise
from cylinder_agents.benchmark.sweep import Sweep
from cylinder_envs import CylinderError

HOSTILE = '=<script>alert("x")</script>'
TABLE = """env = "MazeClassic-v0"
algorithm = "QLearning"
steps = 3200
n_envs = 16
evaluations = 1
options = { observation = "index", reveal = true }
"""


@pytest.fixture
def suite(tmp_path):
    def write(envs, agents="'random'", seeds="0"):
        (tmp_path / "q.toml").write_text(TABLE)
        path = tmp_path / "suite.toml"
        path.write_text(f"envs = [{envs}]\nagents = [{agents}]\nseeds = [{seeds}]")
        return path

    return write


def limits(key, values):
    return f"{{ env = 'MazeClassic-v0', name = 'm', {key} = {{ max_episode_steps = {values} }} }}"


@pytest.mark.parametrize(
    ("dial", "plain"), [("dial", "options"), ("evaluation_dial", "evaluation_options")]
)
def test_a_dial_makes_the_jobs_of_envs_that_are_listed_one_by_one(suite, dial, plain):
    def keys(envs):
        return [job.key for job in load_suite(suite(envs, "'random', { config = 'q.toml' }")).jobs]

    listed = [limits(plain, n).replace("'m'", f"'m, max_episode_steps={n}'") for n in (60, 40)]
    assert keys(limits(dial, [60, 40])) == keys(", ".join(listed))


def test_an_agent_may_name_the_dial_or_one_of_its_values(suite):
    agents = "{ agent = 'random', envs = ['m'] }, "
    agents += "{ agent = 'optimal', envs = ['m, max_episode_steps=9'] }"
    jobs = load_suite(suite(f"'Maze-v0', {limits('dial', [5, 9])}", agents)).jobs
    assert [(job.agent_name, job.dial_value) for job in jobs] == [
        ("random", 5),
        ("random", 9),
        ("optimal", 9),
    ]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("dial = {}", "one option.*has 0"),
        ("dial = { speed_sum = [1, 2], forecast = [true, false] }", "one option.*has 2"),
        ("dial = { speed_sum = [1, 2] }, evaluation_dial = { speed_sum = [1, 2] }", "has 2"),
        ("dial = { speed_sum = 3 }", "list of 2 to 100 values, not 3"),
        ("dial = { speed_sum = [3] }", "list of 2 to 100 values"),
        ("dial = { speed_sum = [3, 4, 3.0] }", "lists 3.0 twice"),
        ("dial = { speed_sum = [3, 99] }", "speed_sum.*36.*99"),
        ("dial = { speed_sum = [3, 1988-07-01] }", "speed_sum"),
        ("dial = { sped_sum = [3, 4] }", "sped_sum"),
        ("dial = [3, 4]", "envs.0.dial is"),
        ("dial = { speed_sum = [3, 4] }, options = { speed_sum = 5 }", "both a dial and a fixed"),
    ],
)
def test_a_bad_dial_is_refused(suite, keys, complaint):
    with pytest.raises(CylinderError, match=complaint):
        load_suite(suite(f"{{ env = 'Ladder-v0', {keys} }}"))


@pytest.mark.heavy
def test_one_training_is_scored_at_every_value_and_at_one_added_later(suite, cli, tmp_path):
    out = tmp_path / "out"
    for values in ([200, 10], [30, 200, 10]):
        file = suite(limits("evaluation_dial", values), "{ config = 'q.toml' }")
        rows = cli("benchmark", file, "--out", out, "--json").json()["summary"]
        (run,) = out.glob("jobs/*/run")
    assert [(row["dial"], row["dial_value"], row["mean_moves"]) for row in rows] == [
        ("max_episode_steps", n, evaluate("MazeClassic-v0", run, max_episode_steps=n).mean_moves)
        for n in values
    ]
    assert (out / "report.html").read_text("utf-8").count("Learning curves") == 1


RATIOS = {12: 8, 3: 1, 4: 2, 6: 5}


@pytest.fixture
def sweep(made_up):
    def result(agent, value, ratio, seed=None, error=None):
        dial = {"dial": "ring", "dial_value": value, "dial_env": HOSTILE}
        job = Job(f"{HOSTILE}, ring={value}", agent, "Ladder-v0", None, run_seed=seed, **dial)
        score = made_up(ratio, error=error, reference="omniscient" if value == 12 else "optimal")
        return job, {"evaluations": [score], "reviews": {}, "curve": []}

    results = [result(HOSTILE, 12, 8, error=[7, 9.5])]
    results += [result(HOSTILE, ring, RATIOS[ring]) for ring in (3, 4, 6)]
    for ring, seeds in {3: 3, 6: 2, 12: 3}.items():
        results += [result("_$b^$ 迷路", ring, 2 + seed / 100, seed) for seed in range(seeds)]
    return Sweep(results, [(result("_$b^$ 迷路", 4, 1)[0], "It broke.")], 0)


def test_the_chart_has_each_ratio_where_it_belongs(sweep):
    (dial,) = dials(summarise(sweep), sweep.jobs)
    figure = dial_chart(dial)
    (axes,) = figure.axes

    def points(is_wanted):
        return [line.get_xydata().tolist() for line in axes.lines if is_wanted(line)]

    first, second = points(lambda line: len(line.get_xdata()) == 4)
    assert (axes.get_yscale(), first) == ("log", sorted(map(list, RATIOS.items())))
    assert points(lambda line: line.get_markerfacecolor() == "#FFFFFF") == [[[12, 8]]]
    assert points(lambda line: line.get_label() == "95% sampling error") == [[[12, 7], [12, 9.5]]]
    # No line crosses the failed job, and two seeds give no interval.
    np.testing.assert_allclose(second, [[3, 2.01], [4, np.nan], [6, 2.005], [12, 2.01]])
    low, high = stats.ttest_1samp([2, 2.01, 2.02], 0).confidence_interval()
    bars = points(lambda line: line.get_label() == "95% over seeds")
    np.testing.assert_allclose(bars, [[[ring, low], [ring, high]] for ring in (3, 12)])
    assert [label.get_text() for label in axes.get_xticklabels()] == ["3", "4", "6", "12*"]
    assert figure.legends[0].get_texts()[1].get_text().startswith("_$b^$ 迷路")


def test_the_page_has_the_chart_and_its_figures(sweep, tmp_path, open_page):
    write_report("dials", sweep, tmp_path)
    page = open_page(tmp_path / "report.html", width=390)
    assert page.evaluate("document.querySelector('.dial img').naturalWidth") > 0
    cells = [text.strip().split("\n") for text in page.locator(".dial td").all_inner_texts()]
    assert cells[3:7] == [
        ["≈8.00", "7.00 to 9.50"],
        ["2.010", "over seeds 1.99 to 2.03"],
        ["\N{EN DASH}"],
        ["2.005", "two seeds 2.00 and 2.01"],
    ]
    assert page.locator(".dial thead th").all_inner_texts()[1:] == ["3", "4", "6", "12*"]
    assert f"{HOSTILE}: the ratio against ring" in page.locator("h2").all_inner_texts()
    assert page.locator("script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    summary = json.loads((tmp_path / "results.json").read_text())["summary"]
    assert {row["dial_value"]: row["ratio"] for row in summary[:4]} == RATIOS
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        *_, failed = csv.DictReader(file)
    assert (failed["dial"], failed["dial_value"], failed["dial_env"]) == (
        "ring",
        "4",
        f"'{HOSTILE}",
    )


@pytest.mark.parametrize("name", ["ring", "unseen-sums"])
def test_the_shipped_dials_score_every_agent_at_every_value(name):
    cells = {(job.agent_name, job.dial_value) for job in load_suite(name).jobs}
    agents, values = map(set, zip(*cells, strict=True))
    assert len(cells) == len(agents) * len(values) > len(agents)
