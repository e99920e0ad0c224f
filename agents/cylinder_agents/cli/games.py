"""Commands about the games themselves: `list`, `solve` and `maze`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cylinder_agents.cli.arguments import AsJson, Env, Sets, Start, env_options, start_from
from cylinder_agents.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from cylinder_agents.cli.maze_report import MazeReport
    from cylinder_agents.solvers.answers import Answer


def list_all(as_json: AsJson = False) -> None:
    """List the envs, their agents and options, and the shipped configs."""
    from cylinder_agents.cli.listing import describe_envs
    from cylinder_agents.support.shipped import shipped

    envs = describe_envs()
    if as_json:
        print_json({"envs": envs, "configs": [*shipped()], "suites": [*shipped("suites")]})
        return
    for env in envs:
        say(
            f"{env.id}: {env.description}",
            f"  limit    {env.move_limit} moves",
            f"  agents   {', '.join(env.agents)}",
            f"  options  {', '.join(env.options)}",
            "",
        )
    say(f"Configs: {', '.join(shipped())}", f"Suites:  {', '.join(shipped('suites'))}")


def solve(env: Env, start: Start = None, settings: Sets = None, as_json: AsJson = False) -> None:
    """Find a shortest win from one start, or the best mean over all starts."""
    from cylinder_agents.solvers.answers import solve

    options = env_options(env, settings)
    solution = solve(env, start_from(start, options), **options)
    if as_json:
        print_json(solution)
    else:
        say(*_solution_lines(solution))


def maze(
    file: Annotated[str, Argument(metavar="FILE", help="A maze file, or its 81 hex digits.")],
    out: Annotated[Path | None, Option(help="Also draw it into a .png or .txt file.")] = None,
    settings: Sets = None,
    as_json: AsJson = False,
) -> None:
    """Draw a maze, and report its exits, oddities and exact ceilings."""
    from cylinder_agents.cli.maze_report import report_on
    from cylinder_envs.maze import drawing, picture, survey
    from cylinder_envs.maze.files import load_layout
    from cylinder_envs.support.errors import CylinderError, one_of
    from cylinder_envs.support.files import replacing, write_text
    from cylinder_envs.support.locks import exclusive

    options = env_options("Maze-v0", settings)
    for name in options:
        one_of("option of the maze command", name, ["start_cells"])
    layout = load_layout(file)
    if out and out.resolve() == Path(file).resolve():
        raise CylinderError(f"The drawing would replace {file} itself. Give --out another name.")
    lines = drawing.draw(layout.maze)
    if out and one_of("output type", out.suffix.lower(), [".png", ".txt"]) == ".png":
        with exclusive(out), replacing(out) as scratch:
            picture.paint_map(layout).image().save(scratch)
    elif out:
        with exclusive(out):
            write_text(out, "\n".join(lines) + "\n")

    report = report_on(layout, **options)
    if as_json:
        print_json(report)
    else:
        say(*lines, "")
        _print_maze_report(report)
    if report.starts_without_exit:
        raise CylinderError(survey.no_way_out(layout, report.starts_without_exit))


def start_text(start: Any) -> str:
    """A start as `--start` takes it."""
    return start if isinstance(start, str) else json.dumps(start)


def _solution_lines(solution: "Answer") -> list[str]:
    if solution.keys is not None:
        lines = [
            f"{solution.env} from {start_text(solution.start)}: {_count(solution.moves)} moves",
            f"Keys: {' '.join(solution.keys)}",
        ]
        if solution.reference == "omniscient" and solution.optimal_moves:
            optimal = _count(solution.optimal_moves)
            lines.append(f"Seeing only the screen, 'optimal' takes {optimal} from here.")
    else:
        lines = [
            f"{solution.env}: {solution.reference} play takes {solution.moves:.4f} moves on "
            f"average ({_count(solution.total_moves)} over {solution.starts:,} starts).",
            f"Seeing everything takes {solution.omniscient_moves:.4f}, at most "
            f"{_count(solution.longest)}.",
        ]
    return [*lines, solution.note] if solution.note else lines


def _count(moves: float) -> str:
    """With sticky keys it is no whole number."""
    return f"{moves:,}" if isinstance(moves, int) else f"{moves:,.4f}"


def _print_maze_report(report: "MazeReport") -> None:
    def listed(items: list[Any]) -> str:
        return ", ".join(map(str, items)) or "none"

    exits = [f"{way['direction']} from cell {way['cell']}" for way in report.exits]
    say(
        f"Digits: {report.digits}",
        f"Exits: {listed(exits)}",
        f"One-way walls: {listed([f'{a} to {b}' for a, b in report.one_way_walls])}",
        f"Cells that no start leads to: {listed(report.unreachable_cells)}",
        f"Cells with no way out: {listed(report.cells_without_exit)}",
        "",
    )
    rows = [
        [
            c.env,
            *(f"{m:.3f}" if m else "-" for m in (c.optimal_moves, c.omniscient_moves)),
            c.note or "",
        ]
        for c in report.ceilings
    ]
    print_table(["Mean moves", "optimal", "omniscient", "note"], rows)
