"""Draws the docs' pictures again: python scripts/figures.py"""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from cylinder_agents import diagnose, record, render
from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.benchmark.report import write_report
from cylinder_agents.benchmark.sweep import run_sweep
from cylinder_agents.episodes.films import write_film
from cylinder_agents.episodes.review import write_review
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode
from cylinder_envs.registry import make_game

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"

# A short game that shows every rule: a climb, a fall, and then the shortest way up.
LADDER_START, LADDER_KEYS = "3311.5162", [1, 2, 4, 1, 2, 0]
MAZE_START = 63
PAGE_WIDTH = 1280


def main() -> None:
    ladder = make_game("Ladder-v0")
    trail = Trail(ladder, ladder.read_start(LADDER_START), LADDER_KEYS)
    write_film(Episode("Ladder-v0", "a sample game", trail), PICTURES / "ladder.gif")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        record("Maze-v0", "optimal", folder / "maze.jsonl", start=MAZE_START)
        record("Maze-v0", "wall-follower", folder / "wall.jsonl", start=MAZE_START)
        render(folder / "maze.jsonl", PICTURES / "maze.gif")
        render(
            folder / "wall.jsonl", PICTURES / "versus.png", versus=folder / "maze.jsonl", moves="20"
        )
        for agent in ("greedy", "optimal"):
            record("Ladder-v0", agent, folder / f"{agent}.jsonl", episodes=20)
        write_review(folder / "greedy.jsonl", folder / "page.html", versus=folder / "optimal.jsonl")
        with opened(folder / "page.html") as page:
            page.keyboard.press("m")
            page.screenshot(path=PICTURES / "review.png")
        photograph_report(folder)
        photograph_diagnosis(folder / "page.html")


def photograph_report(folder: Path) -> None:
    """The ranking that the first suite in the page on sweeps gives."""
    manual = (PICTURES.parent / "sweeps.md").read_text(encoding="utf-8")
    (folder / "suite.toml").write_text(re.findall("```toml(.*?)```", manual, re.DOTALL)[0])
    plan = load_suite(folder / "suite.toml")
    write_report(plan.title, run_sweep(plan.jobs, folder), folder)
    with opened(folder / "report.html") as page:
        page.locator("section").screenshot(path=PICTURES / "report.png")


def photograph_diagnosis(file: Path) -> None:
    """The page down to its first two figures. This takes about two minutes."""
    diagnose("Ladder-v0", "pretrained:ladder-dqn").save(file)
    with opened(file) as page:
        bottom = page.locator("#loss_by_distance").evaluate(
            "it => it.getBoundingClientRect().bottom"
        )
        page.set_viewport_size({"width": PAGE_WIDTH, "height": round(bottom) + 12})
        page.screenshot(path=PICTURES / "diagnosis.png")


@contextmanager
def opened(file: Path) -> Iterator[Page]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": PAGE_WIDTH, "height": 720})
        page.goto(file.as_uri())
        yield page


if __name__ == "__main__":
    main()
