"""The arguments that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Env = Annotated[str, Argument(metavar="ENV", help="An env id from `list`, such as Ladder-v0.")]
AnyEnv = Annotated[
    str,
    Argument(metavar="ENV", help="An env id from `list`, or any with a table P: FrozenLake-v1."),
]
ConfigName = Annotated[
    str, Argument(metavar="CONFIG", help="A TOML file or a shipped config's name.")
]
_AGENT = Option("--agent", help="A name from `list`, a run folder, an SB3 zip, or module:object.")
AgentName = Annotated[str, _AGENT]
OptionalAgent = Annotated[str | None, _AGENT]
Sets = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="An env option. May be repeated.")
]
Start = Annotated[
    str | None, Option("--start", help="A ladder display such as 143.4398, a maze cell, or JSON.")
]
Seed = Annotated[int, Option("--seed", help="Decides the starts, and any sampled play.")]
Sampled = Annotated[
    bool, Option("--sampled", help="Sample from the policy; the default is greedy.")
]
Trust = Annotated[bool, Option("--trust", help="Allow an SB3 zip, which can run code when loaded.")]
MoveLimit = Annotated[
    int | None, Option("--max-episode-steps", help="End an episode after this many moves instead.")
]
Statistics = Annotated[
    Path | None, Option("--vec-normalize", help="An SB3 model's VecNormalize file. Needs --trust.")
]
FrameStack = Annotated[
    int | None, Option("--frame-stack", help="An SB3 model's n_stack in VecFrameStack.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]
Steps = Annotated[int | None, Option("--steps", help="Train for this many steps instead.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def env_options(env: str, settings: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The `--set` pairs, with names that this env takes, and any `flags` that were given.

    A flag may be given as a pair too.
    """
    from cylinder_agents.players.usercode import import_game
    from cylinder_agents.tables.envs import is_foreign
    from cylinder_envs.registry import game_class_of, options_of
    from cylinder_envs.support.errors import CylinderError, one_of, quoted

    is_ours = not is_foreign(env)
    if not is_ours and ":" in env:  # its module may be a file in this folder
        import_game(env.partition(":")[0].strip())
    texts = game_class_of(env).file_options if is_ours else ()
    options = {}
    for setting in settings or ():
        name, equals, text = setting.partition("=")
        if not equals:
            raise CylinderError(
                f"--set takes key=value, such as reward=sparse, not {quoted(setting)}."
            )
        name, text = name.strip(), text.strip()
        if is_ours:  # another env refuses an option by itself
            one_of("option", name, [*options_of(env), *flags])
        value = _value(text)
        # A file's name, or its content, may look like a number.
        options[name] = text if name in texts and not isinstance(value, str) else value
    return options | {name: value for name, value in flags.items() if value is not None}


def start_from(text: str | None, options: dict[str, Any]) -> Any:
    """What `--start` says, or else `--set start=`, which is taken out of the options."""
    from_options = options.pop("start", None)
    if text is None:
        return from_options
    return _value(text) if text.lstrip().startswith(("{", "[")) else text


def _value(text: str) -> Any:
    """A JSON value if the text is one, and otherwise the text itself."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
