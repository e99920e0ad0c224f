"""Rebuilds the results page, its curves and the README's headline: python scripts/results.py"""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from cylinder_agents.benchmark.curves import plot_moves
from cylinder_agents.learning.config import Config
from cylinder_envs.render import colours
from saved import Row, Saved, Score

ROOT = Path(__file__).resolve().parents[1]
STOCK = "stock-ppo"
BY_SEED = ("Seed 0", "1", "2", "3", "4", "Fewest wins", "Sampled")

Table = list[list[str]]


def main() -> None:
    saved = Saved()
    for path, text in pages(saved).items():
        path.write_text(text, encoding="utf-8", newline="\n")
    curves(saved).savefig(ROOT / "docs" / "pictures" / "curves.png")


def pages(saved: Saved) -> dict[Path, str]:
    """Each page, with a fresh table between every `<!-- name -->` and `<!-- /name -->`."""
    tables = {table.__name__: table for table in (headline, scores, helps, stock, baselines)}

    def fresh(found: re.Match[str]) -> str:
        head, *rows = tables[found[1]](saved)
        lines = [f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows)]
        return f"<!-- {found[1]} -->\n{''.join(lines)}<!-- /{found[1]} -->"

    marked = re.compile(r"<!-- (\w+) -->.*?<!-- /\1 -->", re.DOTALL)
    paths = ROOT / "README.md", ROOT / "docs" / "results.md"
    return {path: marked.sub(fresh, path.read_text(encoding="utf-8")) for path in paths}


def headline(saved: Saved) -> Table:
    table = [["Env", "Random", "Best heuristic", "Stock PPO", "`pretrained`", "Perfect play"]]
    for env in saved.envs:
        heuristics = saved.baselines(env)
        random = heuristics.pop("random")
        heuristic = min(heuristics.values(), key=lambda score: score.ratio)
        untuned = next(r.median for r in saved.trained() if (r.env, r.agent) == (env, STOCK))
        best = next(row.median for row in saved.shipped() if row.env == env)
        figures = map(_moves, (random, heuristic, untuned, best))
        table.append([env, *figures, _perfect(untuned)])
    return table


def scores(saved: Saved) -> Table:
    rows = [[f"`{row.name}`", *_by_seed(saved, row)] for row in _tuned(saved)]
    return [["Agent", *BY_SEED], *rows]


def stock(saved: Saved) -> Table:
    rows = [[row.env, *_by_seed(saved, row)] for row in saved.trained() if row.agent == STOCK]
    return [["Env", *BY_SEED], *rows]


def helps(saved: Saved) -> Table:
    table = [["Config", "Env", "Learner", "Help it had", "Steps", "Minutes"]]
    for row in _tuned(saved):
        if (config := row.config) and row.name == row.agent:
            minutes = max(curve[-1].seconds for curve in row.curves) / 60
            figures = [f"{config.steps / 1e6:g}M", f"{minutes:.1f}"]
            table.append([f"`{row.agent}`", row.env, config.algorithm, _help(config), *figures])
    return table


def baselines(saved: Saved) -> Table:
    names = list(dict.fromkeys(name for env in saved.envs for name in saved.baselines(env)))
    table = [["Env", *(f"`{name}`" for name in names)]]
    for env in saved.envs:
        played = saved.baselines(env)
        table.append([env, *(_with_wins(played[n]) if n in played else "" for n in names)])
    return table


def curves(saved: Saved) -> Figure:
    rows = [row for row in _tuned(saved) if row.name == row.agent]
    figure = Figure(figsize=(10, 13), dpi=90, layout="constrained", facecolor=colours.PAPER)
    for axes, row in zip(figure.subplots(math.ceil(len(rows) / 2), 2).flat, rows, strict=False):
        runs = {f"seed {s.seed}": curve for s, curve in zip(row.scores, row.curves, strict=True)}
        plot_moves(axes, runs, {row.median.reference: row.curves[0][-1].optimal_moves})
        axes.set(title=row.agent, ylabel="mean moves")
    lines = figure.axes[0].get_lines()
    labels = [*runs, "perfect play (for maze-random, a bound)"]
    figure.legend(lines, labels, loc="outside lower center", ncols=len(lines), frameon=False)
    return figure


def _tuned(saved: Saved) -> Sequence[Row]:
    return [row for row in saved.trained() if row.agent != STOCK]


def _help(config: Config) -> str:
    options = config.training_task.game.options
    had = {
        "shaped reward": options["reward"] == "shaped",
        f"last {options.get('history')} screens": options.get("history"),
        "visit counts": options.get("visits"),
        "chart": options.get("chart"),
        "forecast": options.get("forecast"),
        "starts on any tier": options.get("any_tier"),
        "short episodes": config.training_move_limit,
        "masks": config.algorithm in ("MaskablePPO", "PQN", "GruPPO"),
        "the rules as a model": config.algorithm == "ValueLearning",
    }
    return ", ".join(name for name, is_on in had.items() if is_on) or "none"


def _by_seed(saved: Saved, row: Row) -> list[str]:
    # Two places would hide the gap to perfect play.
    places = 4 if any(s.exact and 0 < s.ratio - 1 < 0.0005 for s in row.scores) else 2
    each = [("**{}**" if s == row.median else "{}").format(_moves(s, places)) for s in row.scores]
    sampled = saved.sampled(row)
    fewest = _percent(min(score.win_rate for score in row.scores))
    return [*each, fewest, _moves(sampled.median) if sampled else ""]


def _moves(score: Score, places: int = 2) -> str:
    return f"{'' if score.exact else '≈'}{score.mean_moves:.{places}f}"


def _with_wins(score: Score) -> str:
    return _moves(score) + (f" ({_percent(score.win_rate)})" if score.win_rate < 0.99995 else "")


def _percent(share: float) -> str:
    """Rounded down, so that 100% means every episode."""
    return f"{math.floor(round(share * 10_000, 6)) / 100:g}%"


def _perfect(score: Score) -> str:
    return f"{'above ' * (score.reference == 'omniscient')}{score.optimal_moves:.2f}"


if __name__ == "__main__":
    main()
