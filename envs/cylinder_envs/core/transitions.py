"""A small game's whole model, in the layout of FrozenLake's `P`."""

from typing import Any

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.game import Game
from cylinder_envs.core.parts import parts_of
from cylinder_envs.core.rules import NO_ACTION, WON
from cylinder_envs.support.errors import CylinderError

MAX_INDICES = 250_000

Table = dict[int, dict[int, list[tuple[float, int, float, bool]]]]


class NoTableError(CylinderError, AttributeError):
    """As an AttributeError, it lets `hasattr` say no."""


def transition_table(game: Game[Any]) -> Table:
    """For each index and action, the outcomes as (chance, next index, reward, whether it wins).

    An index that is won, or that play never shows, leads only to itself and pays nothing.
    """
    world, observation, reward = parts_of(game)
    space, observer, display = observation.space, observation.observer, observation.display
    if not isinstance(space, spaces.Discrete) or observation.reveal is False:
        also = " and reveal=True" * world.hides_state
        raise NoTableError(
            f"P goes by the states' indices. Make the env with observation='index'{also}."
        )
    if observer.note or (world.sticky and not observation.shows_pressed):
        raise NoTableError("With these options, an index does not decide what follows it.")
    if space.n > MAX_INDICES:
        raise NoTableError(f"P is limited to {MAX_INDICES:,} states, and this env has {space.n:,}.")

    def index_of(state: Any, pressed: int) -> int:
        row = np.zeros(1, np.int64)
        if observer.write:
            observer.write(observer.setup, world.screen(state), bytearray(), row)
        if observer.reveal:
            observer.reveal(observer.setup, state, row)
        display.write(display.span, pressed, row)
        return int(row[0])

    actions = range(world.action_count)
    table: Table = {i: {a: [(1.0, i, 0.0, True)] for a in actions} for i in range(space.n)}
    numbers = range(world.numbering.size) if world.numbering else world.starts
    waiting = [(world.start_at(number), NO_ACTION) for number in numbers]
    found: dict[int, Any] = {}
    while waiting:
        state, last = waiting.pop()
        if (index := index_of(state, last)) in found:
            if found[index] != state:
                raise NoTableError("This game shows different states as the same index.")
            continue
        found[index], by_key = state, []
        for key in actions:
            reached, event = world.move(state, key)
            by_key.append((index_of(reached, key), reward.payoffs[event], event == WON))
            waiting += [(reached, key)] * (event != WON)
        for action in actions:
            slip = world.sticky if last not in (action, NO_ACTION) else 0
            outcomes = (1.0 - slip, *by_key[action]), (slip, *by_key[last])
            table[index][action] = [outcome for outcome in outcomes if outcome[0]]
    return table
