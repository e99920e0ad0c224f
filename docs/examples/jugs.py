"""A whole game in one file: cylinder-gym --game jugs solve Jugs-v0"""

from typing import NamedTuple

from cylinder_envs import WON, Game, Rules, register

SMALL, LARGE, WANTED = 3, 5, 4
MOVED = 1


class Litres(NamedTuple):
    small: int
    large: int


def start_at(setup: tuple[()], number: int) -> Litres:
    large, small = divmod(number, SMALL + 1)
    return Litres(small, large + (large >= WANTED))


def move(setup: tuple[()], state: Litres, action: int) -> tuple[Litres, int]:
    small, large = state
    into_large, into_small = min(small, LARGE - large), min(large, SMALL - small)
    reached = (
        Litres(SMALL, large),  # 1 and 2 fill a jug
        Litres(small, LARGE),
        Litres(0, large),  # 3 and 4 empty it
        Litres(small, 0),
        Litres(small - into_large, large + into_large),  # 5 and 6 pour it into the other
        Litres(small + into_small, large - into_small),
    )[action]
    return reached, WON if reached.large == WANTED else MOVED


def screen(setup: tuple[()], state: Litres) -> Litres:
    return state


def useful(setup: tuple[()], shown: Litres) -> tuple[bool, ...]:
    small, large = shown
    has_room, has_water = (small < SMALL, large < LARGE), (small > 0, large > 0)
    pours = has_water[0] and has_room[1], has_water[1] and has_room[0]
    return has_room + has_water + pours


class Jugs(Game[Litres]):
    """Measure out four litres with a three-litre jug and a five-litre jug.

    You win when the large jug holds four litres. Key 1 fills the small jug, and 2 the large one.
    Key 3 empties the small jug, and 4 the large one. Key 5 pours the small jug into the large one,
    and 6 the large one into the small one, until one is empty or the other is full.
    """

    keys = ("1", "2", "3", "4", "5", "6")
    rules = Rules(start_at, move, screen, useful)
    starts = range((SMALL + 1) * LARGE)  # every filling that has not won already
    screen_sizes = (SMALL + 1, LARGE + 1)


register("Jugs-v0", Jugs, move_limit=30)
