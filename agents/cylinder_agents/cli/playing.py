"""The `play` command."""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cylinder_agents.cli.arguments import Env, Overwrite, Sets, Start, env_options, start_from
from cylinder_agents.cli.games import start_text
from cylinder_agents.cli.keyboard import key_presses
from cylinder_agents.cli.output import say

if TYPE_CHECKING:
    from cylinder_agents.studying.sitting import Sitting


def play(
    env: Env,
    start: Start = None,
    seed: Annotated[int | None, Option(help="Deal the start by this seed.")] = None,
    record: Annotated[Path | None, Option(help="Write the game to this episode file.")] = None,
    name: Annotated[str, Option(help="The player's name in the recording.")] = "human",
    overwrite: Overwrite = False,
    settings: Sets = None,
) -> None:
    """Play in the terminal with the original keys. U undoes, H hints and Q quits."""
    from cylinder_agents.studying.sitting import Sitting
    from cylinder_agents.task import Task, with_start
    from cylinder_envs import chance
    from cylinder_envs.episode import EpisodeWriter
    from cylinder_envs.errors import whole_number

    options = env_options(env, settings)
    chosen = start_from(start, options)
    task = Task.of(env, with_start(env, options, chosen))
    seed = secrets.randbelow(chance.SPAN) if seed is None else whole_number("seed", seed, 0)
    sitting = Sitting(task, task.game.start_for(chosen, next(chance.lucks(seed))))
    writer = EpisodeWriter(record, overwrite) if record else None
    try:
        with key_presses() as keys:
            _take_turns(sitting, keys)
    finally:
        if writer and sitting.trail.actions:
            writer.write(sitting.episode(name))
    _close(sitting)


def _take_turns(sitting: "Sitting", keys: Iterable[str]) -> None:
    from cylinder_envs.render.modes import show_text

    game = sitting.task.game
    actions = {key: action for action, key in enumerate(game.keys)}
    actions |= {arrow: action for action, arrow in game.arrows.items()}
    controls = f"Keys {' '.join(game.keys)}{' or the arrows' if game.arrows else ''}"

    def show(remark: str = "") -> None:
        screen = game.view().screen(sitting.trail)
        show_text(f"{screen}\n\n{controls}; U undo, H hint, Q quit. {remark}".rstrip())

    show()
    for key in keys:
        if key in actions:
            sitting.trail.play(actions[key])
        elif key == "u":
            sitting.undo()
        if key == "q" or sitting.trail.won:
            return
        if key == "h":
            hint = sitting.hint()
            show("No win is left: undo." if hint is None else f"Hint: {game.key_name(hint)}.")
        elif key in actions or key == "u":
            show()


def _close(sitting: "Sitting") -> None:
    from cylinder_envs.render.modes import show_text

    trail, game = sitting.trail, sitting.task.game
    show_text(game.view().text(trail))
    count = len(trail.actions)
    ending = f"{'won in' if trail.won else 'stopped after'} {count} move{'s' * (count != 1)}"
    helped = f" (hints: {sitting.hints}, undos: {sitting.undos})" if sitting.had_help else ""
    say(f"You {ending}{helped}.")
    if best := sitting.best_from_start():
        who = "Seeing everything" if sitting.adviser == "omniscient" else "Perfect play"
        start = start_text(game.write_start(trail.states[0]))
        keys = " ".join(game.keys[action] for action in best)
        say(f"{who} takes {len(best)} from {start}: {keys}")
