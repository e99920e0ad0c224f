"""The report's page and tables, from results that are made up so as to have every kind of row."""

import csv

import pytest

from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.report import write_report
from cylinder_agents.benchmark.sweep import Sweep


def job(agent, seed=None):
    return Job("Maze-v0", agent, "Maze-v0", None, agent=agent, run_seed=seed)


def score(ratio, play="greedy", **others):
    figures = {"win_rate": 1, "mean_moves": 10 * ratio, "optimal_moves": 10, "ratio": ratio}
    labels = {"play": play, "exact": True, "reference": "optimal", "regret_per_move": 0.25}
    return figures | labels | others


def result(*scores):
    return {"evaluations": list(scores), "curve": []}


@pytest.fixture
def report(tmp_path):
    rough = score(4.32109, exact=False, episodes=20, mean_moves_interval=[30.04, 61.26])
    results = [(job("rough"), result(rough)), (job("optimal"), result(score(1)))]
    for seed, ratio in enumerate([1.5, 2.9]):
        results.append((job("mine", seed), result(score(ratio), score(ratio + 1, "sampled"))))
    failures = [(job("mine", 2), "No room."), (job("broken"), "It broke.")]
    write_report("Four agents", Sweep(results, failures, 0), tmp_path)
    return tmp_path


def test_agents_are_ranked_and_named_apart_and_no_failure_is_hidden(report, open_page):
    page = open_page(report / "report.html", width=390)
    names = ["optimal", "mine, first choice", "mine, by chance", "rough", "broken"]
    assert page.locator(".entry b").all_inner_texts() == names
    assert page.locator(".rank").all_inner_texts() == ["", "1", "2", "3"]
    assert page.locator(".headline td").all_inner_texts() == ["mine, first choice", "2.200"]
    assert page.locator("summary", has_text="Failed: seed 2").count() == 2
    for figure in page.locator(".figure").all():
        assert (box := figure.bounding_box())["x"] + box["width"] <= 390
    page.click("summary >> nth=1")
    assert "Regret a move 0.250" in page.locator("details").nth(1).inner_text()


def test_returns_are_reported_where_a_result_has_them(tmp_path):
    results = [(job("new"), result(score(2, mean_return=-20, optimal_return=-10, later_field=1)))]
    results.append((job("old"), result(score(3))))
    rows = write_report("Returns", Sweep(results, [], 0), tmp_path)["summary"]
    assert [(row["mean_return"], row["optimal_return"]) for row in rows] == [
        (-20, -10),
        (None, None),
    ]
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        assert [line["mean_return"] for line in csv.DictReader(file)] == ["-20", ""]


def test_an_estimate_shows_its_error_and_two_seeds_give_no_interval(report, open_page):
    page = open_page(report / "report.html")
    rough = page.locator("summary", has_text="rough").inner_text()
    assert all(part in rough for part in ("≈4.32\n", "from 20 episodes", "30.0 to 61.3"))
    assert page.locator(".interval").count() == 1
    assert "≈43.2 (30.0 to 61.3)" in (report / "results.md").read_text("utf-8")
    with (report / "results.csv").open(encoding="utf-8", newline="") as file:
        first, second, *_ = csv.DictReader(file)
    assert (first["mean_moves_high"], second["mean_moves_high"]) == ("61.26", "")
