"""The report's page, tables and charts, from results that are made up to have every kind of row."""

import csv
import json
from xml.etree import ElementTree

import pytest
from scipy import stats

from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.plots import ranking_chart
from cylinder_agents.benchmark.report import write_report
from cylinder_agents.benchmark.summary import summarise
from cylinder_agents.benchmark.sweep import Sweep

THREE_SEEDS = [1.01, 1.02, 1.3]


def job(agent, seed=None, env="Maze-v0"):
    return Job(env, agent, "Maze-v0", None, agent=agent, run_seed=seed)


def result(*scores, curve=()):
    return {"evaluations": list(scores), "reviews": {}, "curve": curve, "curve_is_exact": False}


@pytest.fixture(scope="module")
def sweep(made_up):
    rough = made_up(4.32109, error=[3.004, 6.126], optimal_moves_interval=[9.5, 10.6])
    results = [(job("rough"), result(rough)), (job("optimal"), result(made_up(1)))]
    for seed, ratio in enumerate([1.5, 2.9]):
        by_chance = made_up(ratio + 1, "sampled", error=[ratio + 0.8, ratio + 1.4])
        results.append((job("mine", seed), result(made_up(ratio), by_chance)))
    point = {"seconds": 0, "win_rate": 1, "mean_moves": 11, "optimal_moves": 9.87}
    curve = [point | {"steps": steps} for steps in (0, 100)]
    for seed, ratio in enumerate(THREE_SEEDS):
        results.append((job("good", seed), result(made_up(ratio), curve=curve)))
    return Sweep(results, [(job("mine", 2), "No room."), (job("broken"), "It broke.")], 0)


@pytest.fixture(scope="module")
def report(sweep, tmp_path_factory):
    write_report("Five agents", sweep, out := tmp_path_factory.mktemp("report"))
    return out


def test_agents_are_ranked_and_named_apart_and_no_failure_is_hidden(report, open_page):
    page = open_page(report / "report.html", width=390)
    names = ["optimal", "good", "mine, first choice", "mine, by chance", "rough", "broken"]
    assert page.locator(".entry b").all_inner_texts() == names
    assert page.locator(".rank").all_inner_texts() == ["", "1", "2", "3", "4"]
    best, ratio = page.locator(".headline td").all_inner_texts()
    assert (best, ratio.strip()) == ("good", "1.110\nover seeds 1.00 to 1.52")
    assert page.locator("summary", has_text="Failed: seed 2").count() == 2
    for figure in page.locator(".figure").all():
        assert (box := figure.bounding_box())["x"] + box["width"] <= 390
    page.click("summary >> nth=1")
    assert "Regret a move 0.250" in page.locator("details").nth(1).inner_text()


def test_returns_are_reported_where_a_result_has_them(made_up, tmp_path):
    results = [(job("paid"), result(made_up(2, mean_return=-20, optimal_return=-10)))]
    results.append((job("unpaid"), result(made_up(3))))
    rows = write_report("Returns", Sweep(results, [], 0), tmp_path)["summary"]
    assert [(row["mean_return"], row["optimal_return"]) for row in rows] == [
        (-20, -10),
        (None, None),
    ]
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        assert [line["mean_return"] for line in csv.DictReader(file)] == ["-20", ""]


def test_every_estimate_shows_its_error(report, open_page):
    page = open_page(report / "report.html")
    *_, two_seeds, rough = (
        [cell.strip().split("\n") for cell in row.locator(".figure").all_inner_texts()]
        for row in page.locator("summary").all()
    )
    wins = ["≈100.0%", "83.2% to 100.0%"]
    assert rough == [["≈4.32", "3.00 to 6.13"], ["≈43.2", "30.0 to 61.3"], wins]
    ratio = ["≈3.20", "3.00 to 3.60", "two seeds 2.50 and 3.90"]
    assert two_seeds == [ratio, ["≈32.0", "30.0 to 36.0"], wins]
    opened = " ".join(page.text_content("body").split())
    assert "estimate from 20 episodes, 2 seeds" in opened
    assert "Seed 1 ratio ≈3.90 (3.70 to 4.30)" in opened
    assert "Perfect play ≈10.0 (9.5 to 10.6) moves" in opened

    figures = "≈43.2 (30.0 to 61.3) | ≈10.0 (9.5 to 10.6) | ≈4.32 (3.00 to 6.13)"
    assert figures in (report / "results.md").read_text("utf-8")
    with (report / "results.csv").open(encoding="utf-8", newline="") as file:
        estimate, exact, *_ = csv.DictReader(file)
    ends = {"ratio_high": 6.126, "mean_moves_low": 30.04, "optimal_moves_low": 9.5}
    assert {end: float(estimate[end]) for end in ends} == pytest.approx(ends)
    assert {exact[end] for end in ends} == {""}


def test_an_interval_over_seeds_stops_where_the_ratio_cannot_be(report):
    rows = json.loads((report / "results.json").read_text("utf-8"))["summary"]
    intervals = {(row["agent"], row["play"]): row["ratio_interval"] for row in rows}
    low, high = stats.ttest_1samp(THREE_SEEDS, 0).confidence_interval()
    assert (low < 1, intervals["good", "greedy"]) == (True, pytest.approx([1, high]))
    assert intervals["mine", "greedy"] == [1, 10]
    assert f"| 1.000 to {high:.3f} |" in (report / "results.md").read_text("utf-8")


def test_the_ranking_chart_has_each_seed_and_each_error(sweep):
    (axes,) = ranking_chart([(row, "") for row in summarise(sweep)]).axes
    drawn = {(line.get_label(), line.get_ydata()[0]): line.get_xdata() for line in axes.lines}
    high = stats.ttest_1samp(THREE_SEEDS, 0).confidence_interval().high
    assert {key: list(ratios) for key, ratios in drawn.items() if key[0][0] != "_"} == {
        ("95% sampling error", 0): [3.004, 6.126],
        ("one seed", 2): [1.5, 2.9],
        ("one seed", 3): [2.5, 3.9],
        ("95% sampling error", 3): pytest.approx([3, 3.6]),
        ("95% over seeds", 4): pytest.approx([1, high]),
        ("one seed", 4): THREE_SEEDS,
    }


def test_each_chart_in_the_page_is_also_files_for_a_paper(report, open_page):
    page = open_page(report / "report.html")
    links = [link.get_attribute("href") for link in page.locator("figcaption a").all()]
    names = ["ranking-Maze-v0", "curves-good-on-Maze-v0"]
    assert links == [f"charts/{name}.{kind}" for name in names for kind in ("pdf", "svg")]
    assert page.evaluate("[...document.images].map(it => it.naturalWidth > 0)") == [True, True]
    pdf = (report / links[0]).read_bytes()
    assert (pdf[:4], b"/Type3" in pdf, b"/FontFile2" in pdf) == (b"%PDF", False, True)
    ranking, curves = ({*ElementTree.parse(report / f).getroot().itertext()} for f in links[1::2])
    assert {"rough", "by chance", "95% sampling error"} <= ranking
    assert {"seed 2", "optimal on these starts: 9.87"} <= curves


def test_any_names_give_each_chart_its_own_files_and_the_same_bytes_again(made_up, tmp_path):
    results = [(job("a", env=env), result(made_up(2))) for env in ("../a b", "A/B")]
    made = []
    for out in (tmp_path / "first", tmp_path / "second"):
        write_report("Names", Sweep(results, [], 0), out)
        made.append({file.name: file.read_bytes() for file in (out / "charts").iterdir()})
    assert made[0] == made[1]
    assert sorted(made[0])[::2] == ["ranking-A-B-2.pdf", "ranking-a-b.pdf"]
