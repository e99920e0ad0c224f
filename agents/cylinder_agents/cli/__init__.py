"""The `cylinder-gym` command. Arguments are parsed and results printed here, and nowhere else.

Commands import what they need when they run, so that `--help` answers at once.
"""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from cylinder_agents.cli import (
    checking,
    comparing,
    diagnosing,
    episodes,
    games,
    learning,
    playing,
    scoring,
)
from cylinder_agents.cli.output import complain

app = typer.Typer(
    help="Reinforcement-learning environments where the right answer is known.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _import_games(
    game: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE", help="First import this module, which registers a game."),
    ] = None,
) -> None:
    for module in game or ():
        from cylinder_agents.players.usercode import import_game

        import_game(module)


app.command()(learning.demo)
app.command(context_settings={"allow_interspersed_args": False})(checking.check)
app.command("list")(games.list_all)
app.command()(games.solve)
app.command()(games.maze)
app.command()(learning.train)
app.command()(learning.tune)
app.command()(scoring.evaluate)
app.command()(diagnosing.diagnose)
app.command()(comparing.compare)
app.command()(scoring.benchmark)
app.command()(episodes.record)
app.command()(episodes.score)
app.command()(episodes.render)
app.command()(episodes.export)
app.command()(playing.play)


def main(arguments: list[str] | None = None) -> None:
    gc.set_threshold(10_000)  # by default, collecting takes half a second of loading torch
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(arguments)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            complain(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
        sys.exit(1)
    except MemoryError:
        complain("This needs more memory than the machine has free.")
        sys.exit(1)
    except ValueError as error:
        from cylinder_envs.support.errors import CylinderError

        if not isinstance(error, CylinderError):
            raise
        complain(str(error))
        sys.exit(1)


def _run(arguments: list[str] | None) -> None:
    try:
        app(arguments, prog_name="cylinder-gym")
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            # What is still buffered would fail once more as Python exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise
