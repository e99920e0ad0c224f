"""The `cylinder-gym` command. Arguments are parsed and results printed here, and nowhere else.

Commands import what they need when they run, so that `--help` answers at once.
"""

import io
import sys

import typer

from cylinder_agents import progress
from cylinder_agents.cli import episodes, games, learning, playing, scoring
from cylinder_agents.cli.output import complain, progress_bar

app = typer.Typer(
    help="Reinforcement-learning environments where the right answer is known.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(learning.demo)
app.command("list")(games.list_all)
app.command()(games.solve)
app.command()(games.maze)
app.command()(learning.train)
app.command()(learning.tune)
app.command()(scoring.evaluate)
app.command()(scoring.benchmark)
app.command()(episodes.record)
app.command()(episodes.render)
app.command()(episodes.export)
app.command()(playing.play)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with progress.shown_by(progress_bar):
            app(arguments, prog_name="cylinder-gym")
    except ValueError as error:
        from cylinder_envs.errors import CylinderError

        if not isinstance(error, CylinderError):
            raise
        complain(str(error))
        sys.exit(1)
