"""Two games that use every hook of the manual's "Going further"."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from cylinder_envs import WON, CylinderError, Game, Numbering, Observer, Rules, register


class Event(IntEnum):
    WON = WON
    MOVED = 1
    BUMPED = 2


class Setup(NamedTuple):
    length: int
    shows_last_key: bool


class State(NamedTuple):
    place: int
    door: int  # 0 at the left end, 1 at the right


class Screen(NamedTuple):
    place: int


def start_at(setup, number):
    return State(number // 2, number % 2)


def number_of(setup, state):
    return 2 * state.place + state.door


def move(setup, state, action):
    place = state.place + 2 * action - 1
    if 0 <= place < setup.length:
        return State(place, state.door), Event.MOVED.value
    if action == state.door:
        return State(setup.length, state.door), Event.WON.value
    return state, Event.BUMPED.value


def screen(setup, state):
    return Screen(state.place)


def whole_state(setup, state):
    return state


def useful(setup, shown):
    return True, True


def note(setup, shown, notes, action, event):
    notes[0] = action + 1
    return event


def write_features(setup, shown, notes, row):
    row[shown.place] = 1
    if setup.shows_last_key:
        row[setup.length + 1] = notes[0] / 2


def write_raw(setup, shown, notes, row):
    row[0] = shown.place


def reveal_raw(setup, state, row):
    row[0], row[1] = state


class Corridor(Game[State]):
    """Leave a corridor by the door at one end, not knowing which."""

    keys = ("a", "d")
    arrows = {0: "left", 1: "right"}
    events = Event
    shaped_rewards = {Event.WON: 1.0, Event.BUMPED: -0.5}
    aids = ("last_key",)
    hides_state = True
    rules = Rules(start_at, move, screen, useful)

    def __init__(self, *, length=5, last_key=False, reveal=False, **options):
        super().__init__(**options)
        self.world = self.observation = self.reward = "names of the game's own"
        self.setup = Setup(length, last_key)
        self.starts = range(2 * length)
        self.options |= {"length": length, "last_key": last_key}
        self.options["reveal"] = reveal
        if self.options["observation"] == "features":
            space = spaces.Box(0, 1, (length + 2,), np.float32)
            self.observer = Observer(space, write_features, None, note, 1)
        elif reveal:
            self.observer = Observer(spaces.Box(0, length, (2,), np.int64), reveal=reveal_raw)
        else:
            self.observer = Observer(spaces.Box(0, length, (1,), np.int64), write=write_raw)

    def read_start(self, start, luck=0):
        if isinstance(start, int):
            return State(start, luck % 2)
        if len(start) != 2:
            raise CylinderError("Give a place, or a place and a door.")
        return State(*start)

    def write_start(self, state):
        return list(state)


class LitCorridor(Game[State]):
    """The same corridor with the door in sight, and its states numbered."""

    keys = ("a", "d")
    events = Event
    rules = Rules(start_at, move, whole_state, useful)
    setup = Setup(6, False)
    starts = range(4, 8)
    screen_sizes = (7, 2)
    numbering = Numbering(12, number_of)


register("Corridor-v0", Corridor, move_limit=25)
register("LitCorridor-v0", LitCorridor, 25)
