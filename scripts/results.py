"""Rebuilds the results page, its curves and the README's headline: python scripts/results.py"""

import math
import re
from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure

from cylinder_agents.benchmark.curves import Level, plot_moves
from cylinder_envs.render import colours
from saved import Row, Saved, Score
from tracks import help_of, is_model_free

ROOT = Path(__file__).resolve().parents[1]
STOCK = "stock-ppo"

Table = list[list[str]]


def main() -> None:
    saved = Saved()
    for path, text in pages(saved).items():
        path.write_text(text, encoding="utf-8", newline="\n")
    curves(saved).savefig(ROOT / "docs" / "pictures" / "curves.png")


def pages(saved: Saved) -> dict[Path, str]:
    """Each page, with a fresh table between every `<!-- name -->` and `<!-- /name -->`."""
    tables = {
        "headline": headline(saved),
        "model_free": leaderboard(saved, model_free=True),
        "anything_goes": leaderboard(saved, model_free=False),
        "difficulty": difficulty(Saved("difficulty")),
        "baselines": baselines(saved),
    }

    def fresh(found: re.Match[str]) -> str:
        head, *rows = tables[found[1]]
        lines = [f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows)]
        return f"<!-- {found[1]} -->\n{''.join(lines)}<!-- /{found[1]} -->"

    marked = re.compile(r"<!-- (\w+) -->.*?<!-- /\1 -->", re.DOTALL)
    paths = ROOT / "README.md", ROOT / "docs" / "results.md"
    return {path: marked.sub(fresh, path.read_text(encoding="utf-8")) for path in paths}


def headline(saved: Saved) -> Table:
    table = [["Env", "Random", "Best heuristic", "Model-free", "Anything goes", "Perfect play"]]
    for env in saved.envs:
        heuristics, ranked = saved.baselines(env), saved.ranked(env)
        random = heuristics.pop("random")
        heuristic = min(heuristics.values(), key=lambda score: score.ratio)
        leaders = next(filter(is_model_free, ranked)), ranked[0]
        trained = [f"{_moves(row.median)} in {_minutes(row)} min" for row in leaders]
        table.append([env, _moves(random), _moves(heuristic), *trained, _perfect(random)])
    return table


def leaderboard(saved: Saved, model_free: bool) -> Table:
    head = ["Env", "Agent", "Moves", "Seeds 0 to 4", "Fewest wins", "Sampled", "Core-minutes"]
    table = [[*head, "Help it had"]]
    for env in saved.envs:
        rows = [row for row in saved.ranked(env) if is_model_free(row) == model_free]
        table += [["" if rank else env, *_entry(saved, row)] for rank, row in enumerate(rows)]
    return table


def _entry(saved: Saved, row: Row) -> list[str]:
    # Two places would hide the gap to perfect play.
    places = 4 if any(s.exact and 0 < s.ratio - 1 < 0.0005 for s in row.scores) else 2
    sampled = saved.sampled(row)
    return [
        f"`{row.name}`",
        f"**{_moves(row.median, places)}**",
        ", ".join(_moves(score, places) for score in row.scores),
        _wins(min(row.scores, key=lambda score: (score.win_rate, score.exact))),
        _moves(sampled.median) if sampled else "",
        _minutes(row),
        ", ".join(help_of(row)) or "none",
    ]


def difficulty(saved: Saved) -> Table:
    table = [["Env", "`sticky`", "Perfect play", "`PQN`", "`GruPPO`"]]
    for (env, sticky), group in groupby(saved.trained(), lambda row: (row.env, row.dial_value)):
        scores = {row.config.algorithm: row.median for row in group if row.config}
        played = [_with_wins(scores[name]) if name in scores else "" for name in ("PQN", "GruPPO")]
        table.append([env, f"{sticky or 0:g}", _perfect(scores["GruPPO"]), *played])
    return table


def baselines(saved: Saved) -> Table:
    names = list(dict.fromkeys(name for env in saved.envs for name in saved.baselines(env)))
    table = [["Env", *(f"`{name}`" for name in names)]]
    for env in saved.envs:
        played = saved.baselines(env)
        table.append([env, *(_with_wins(played[n]) if n in played else "" for n in names)])
    return table


def curves(saved: Saved) -> Figure:
    rows = [row for row in saved.trained() if row.name == row.agent != STOCK]
    lines = math.ceil(len(rows) / 3)
    figure = Figure((11, 2.4 * lines), dpi=90, layout="constrained", facecolor=colours.PAPER)
    for place, row in enumerate(rows, 1):
        runs = {f"seed {s.seed}": curve for s, curve in zip(row.scores, row.curves, strict=True)}
        axes = figure.add_subplot(lines, 3, place)
        plot_moves(axes, runs, {row.median.reference: Level(row.curves[0][-1].optimal_moves)})
        axes.set(title=row.agent, ylabel="mean moves")
    labels = [*runs, "perfect play (on MazeRandom-v0, a bound)"]
    figure.legend(axes.get_lines(), labels, loc="outside lower center", ncols=6, frameon=False)
    return figure


def _minutes(row: Row) -> str:
    return f"{row.minutes:.1f}"


def _moves(score: Score, places: int = 2) -> str:
    return f"{'' if score.exact else '≈'}{score.mean_moves:.{places}f}"


def _with_wins(score: Score) -> str:
    return _moves(score) + (f" ({_wins(score)})" if score.win_rate < 0.99995 else "")


def _wins(score: Score) -> str:
    """Rounded down, so that 100% means every episode."""
    return f"{'' if score.exact else '≈'}{math.floor(round(score.win_rate * 10_000, 6)) / 100:g}%"


def _perfect(score: Score) -> str:
    """From the score's own starts, so it is an estimate where they were drawn."""
    bound = "above " if score.reference == "omniscient" else ""
    return f"{bound}{'' if score.exact else '≈'}{score.optimal_moves:.2f}"


if __name__ == "__main__":
    main()
