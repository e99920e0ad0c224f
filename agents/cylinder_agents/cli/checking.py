"""The `check` command."""

import signal
import sys
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option

from cylinder_agents.cli.arguments import AsJson
from cylinder_agents.cli.output import complain, print_json, say

_EXIT_CODES = {"pass": 0, "fault": 1, "inconclusive": 3}
_DID_NOT_TRAIN = 2  # as for a mistake in the arguments
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check(
    command: Annotated[
        list[str],
        Argument(metavar="-- COMMAND...", help="Trains on {env} with the discount {gamma}."),
    ],
    gamma: Annotated[
        float | None, Option(help="The learner's own discount, if the command has no {gamma}.")
    ] = None,
    action: Annotated[str, Option(help="discrete, or box for SAC and TD3.")] = "discrete",
    observation: Annotated[str, Option(help="box, or discrete for tables.")] = "box",
    time_limit: Annotated[float, Option(help="Stop the command after so many seconds.")] = 600,
    as_json: AsJson = False,
) -> None:
    """Run a training script unchanged, and name its bug.

    \b
    cylinder-gym check -- python ppo.py --env-id {env} --gamma {gamma} --total-timesteps 25000

    The exit code is 0 for a pass, 1 for a fault, 2 if it did not train, and 3 if inconclusive.
    """
    from cylinder_agents.checking.running import check_command
    from cylinder_envs.support.errors import CylinderError

    # Being told to stop must unwind as Ctrl-C does, or the script would be left running.
    before = [signal.signal(stop, lambda number, _: sys.exit(128 + number)) for stop in _STOPS]
    try:
        result = check_command(command, gamma, action, observation, time_limit)
    except CylinderError as error:
        complain(str(error))
        raise Exit(_DID_NOT_TRAIN) from None
    finally:
        for stop, handler in zip(_STOPS, before, strict=True):
            signal.signal(stop, handler)
    if as_json:
        print_json(asdict(result) | {"report": result.report})
    else:
        say(result.report)
    raise Exit(_EXIT_CODES[result.verdict] if result.trained else _DID_NOT_TRAIN)
