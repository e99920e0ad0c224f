import csv
import json
import math

import pytest

from cylinder_agents import evaluate
from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.benchmark.report import write_report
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


def result(agent, value, ratio, seed=None, exact=True):
    dial = {"dial": "ring", "dial_value": value, "dial_env": HOSTILE}
    job = Job(f"{HOSTILE}, ring={value}", agent, "Ladder-v0", None, run_seed=seed, **dial)
    score = {"play": "greedy", "exact": exact, "win_rate": 1, "mean_moves": 5 * ratio}
    score |= {"reference": "omniscient" if value == 12 else "optimal", "optimal_moves": 5}
    return job, {"evaluations": [score | {"ratio": ratio, "regret_per_move": None}], "curve": []}


def test_the_chart_has_each_ratio_where_it_belongs(tmp_path, open_page):
    ratios = {12: 8, 3: 1, 4: 2, 6: 5}
    results = [result(HOSTILE, ring, ratio, exact=ring < 12) for ring, ratio in ratios.items()]
    results += [result("b", ring, 2 + seed / 100, seed) for ring in (3, 6, 12) for seed in (0, 1)]
    failures = [(result("b", 4, 1)[0], "It broke.")]
    write_report("dials", Sweep(results, failures, 0), tmp_path)

    page = open_page(tmp_path / "report.html", width=390)
    first, second = page.locator(".chart .series").all()
    boxes = [mark.bounding_box() for mark in first.locator("path").all()]
    across, up = ([box[axis] - boxes[0][axis] for box in boxes] for axis in "xy")
    assert [3 + 9 * x / across[-1] for x in across] == pytest.approx(sorted(ratios), abs=0.05)
    assert [3 * y / up[-1] for y in up] == pytest.approx([0, 1, math.log2(5), 3], abs=0.05)
    assert up[-1] < 0 < across[-1]
    kinds = [mark.get_attribute("class") for mark in first.locator("path").all()]
    assert kinds == ["exact", "exact", "exact", "estimate"]
    # No line crosses the failed job, so one joins the two marks after it.
    assert [second.locator(part).count() for part in (".spread", "line:not(.spread)")] == [3, 1]
    assert page.locator(".dial thead th").all_inner_texts()[1:] == ["3", "4", "6", "12*"]
    assert f"{HOSTILE}: the ratio against ring" in page.locator("h2").all_inner_texts()
    assert page.locator("script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    summary = json.loads((tmp_path / "results.json").read_text())["summary"]
    assert {row["dial_value"]: row["ratio"] for row in summary[:4]} == ratios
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
