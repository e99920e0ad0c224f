"""The `play` command."""

import secrets
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cylinder_agents.cli.arguments import Env, Overwrite, Sets, Start, env_options, start_from
from cylinder_agents.cli.games import start_text
from cylinder_agents.cli.keyboard import key_presses
from cylinder_agents.cli.output import say

if TYPE_CHECKING:
    from cylinder_agents.episodes.human_play import HumanGame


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
    from cylinder_agents.core.task import Task
    from cylinder_agents.episodes.human_play import HumanGame
    from cylinder_envs.core import rng
    from cylinder_envs.episodes.file import EpisodeWriter
    from cylinder_envs.support.errors import whole_number
    from cylinder_envs.support.locks import exclusive

    options = env_options(env, settings)
    chosen = start_from(start, options)
    task = Task.of(env, options, chosen)
    seed = secrets.randbelow(rng.SPAN) if seed is None else whole_number("seed", seed, 0)
    luck = next(rng.random_numbers(seed))
    human = HumanGame(task, task.game.start_for(chosen, luck), luck)
    with exclusive(record) if record else nullcontext():
        writer = EpisodeWriter(record, overwrite) if record else None
        try:
            with key_presses() as keys:
                _take_turns(human, keys)
        finally:
            if writer and human.trail.actions:
                writer.write(human.episode(name))
    _close(human)


def _take_turns(human: "HumanGame", keys: Iterable[str]) -> None:
    from cylinder_envs.core.trail import view_of
    from cylinder_envs.render.modes import show_text

    game = human.task.game
    actions = {key: action for action, key in enumerate(game.keys)}
    actions |= {arrow: action for action, arrow in game.arrows.items()}
    controls = f"Keys {' '.join(game.keys)}{' or the arrows' if game.arrows else ''}"

    def show(remark: str = "") -> None:
        screen = view_of(game).screen(human.trail)
        show_text(f"{screen}\n\n{controls}; U undo, H hint, Q quit. {remark}".rstrip())

    show()
    for key in keys:
        if key in actions:
            human.press(actions[key])
        elif key == "u":
            human.undo()
        if key == "q" or human.trail.won:
            return
        if key == "h":
            hint = human.hint()
            show("No win is left: undo." if hint is None else f"Hint: {game.key_name(hint)}.")
        elif key in actions or key == "u":
            show()


def _close(human: "HumanGame") -> None:
    from cylinder_envs.core.trail import view_of
    from cylinder_envs.render.modes import show_text

    trail, game = human.trail, human.task.game
    show_text(view_of(game).text(trail))
    count = len(trail.actions)
    ending = f"{'won in' if trail.won else 'stopped after'} {count} move{'s' * (count != 1)}"
    helped = f" (hints: {human.hints}, undos: {human.undos})" if human.had_help else ""
    say(f"You {ending}{helped}.")
    if best := human.best_from_start():
        start = start_text(game.write_start(trail.states[0]))
        keys = " ".join(game.keys[action] for action in best)
        proviso = ", if no key sticks" if human.task.world.sticky else ""
        say(f"{human.adviser} takes {len(best)} from {start}{proviso}: {keys}")
