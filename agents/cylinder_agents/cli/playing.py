"""The `play` command."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cylinder_agents.cli.arguments import Env, Overwrite, Sets, Start, env_options, start_from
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
    from cylinder_agents.episodes.human_play import HumanGame
    from cylinder_envs.core.trail import view_of
    from cylinder_envs.episodes.file import EpisodeWriter
    from cylinder_envs.render.modes import show_text
    from cylinder_envs.support.locks import exclusive

    options = env_options(env, settings)
    chosen = start_from(start, options)
    human = next(HumanGame.deals(env, options, chosen, seed))
    with exclusive(record) if record else nullcontext():
        writer = EpisodeWriter(record, overwrite) if record else None
        try:
            with key_presses() as keys:
                _take_turns(human, keys)
        finally:
            if writer and human.trail.actions:
                writer.write(human.episode(name))
    show_text(view_of(human.task.game).text(human.trail))
    say(*human.closing_words())
    if record and human.trail.actions:
        say(f"Saved in {record}.")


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
            show(human.hint())
        elif key in actions or key == "u":
            show()
