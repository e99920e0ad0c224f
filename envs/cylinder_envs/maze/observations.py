"""The maze's observations. Unless the user asks for `reveal`, they come from screens and notes.

The options append to the features in this order, and go by the key that was really pressed:

- `history=N`: the N frames before this one, newest first, with zeros from before the start.
- `visits`: five for each open direction, which say whether he has entered that neighbour 0, 1, 2,
  3, or 4 or more times. The counts start again when he finds the treasure.
- `chart`: five for each open direction. Four describe the patch of unentered cells that may lie
  that way: whether it is cut off from the top row, whether it reaches that row, its share of that
  row, and its share of the maze. The fifth says whether this is the way he first came in. The
  chart takes the maze to have at most one passage round the cylinder, and is blank below the maze.
- `reveal`: the column and the treasure's cell, or on MazeRandom-v0 the column and every wall.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.game import PIXELS
from cylinder_envs.core.pixels import image_space
from cylinder_envs.core.rules import Notes, Observer, Row
from cylinder_envs.maze.chart import leads_back, patch_beyond
from cylinder_envs.maze.notes import (
    ACTION_BYTE,
    FRAME_BYTES,
    HOLDING_BYTE,
    ROW_BYTE,
    WALLS_BYTE,
    Aids,
    chart_byte,
    note_frame,
    note_visit,
    notes_size,
    visits_beyond,
)
from cylinder_envs.maze.pixels import IMAGE_SIDE, write_pixels
from cylinder_envs.maze.rules import (
    HELD,
    SCREEN_ROWS,
    WALLED_IN,
    WALLS,
    Screen,
    State,
    is_blocked,
)

# Where each part of a frame begins among its features. The four walls come first.
_ROW = len(WALLS)
_HOLDING = _ROW + SCREEN_ROWS
_ACTION = _HOLDING + 1
FRAME_FEATURES = _ACTION + len(WALLS)

_VISIT_COUNTS = 5  # 0, 1, 2, 3, and 4 or more
_CHART_FEATURES = 5
_WALL_VALUES = WALLED_IN + 1
_SCREENS = (SCREEN_ROWS + 1) * _WALL_VALUES


def observer(kind: str, aids: Aids, reveal: bool) -> Observer[Any, Aids, Screen]:
    if reveal:
        return with_notes(kind, aids, _revealing(kind, aids))
    has_treasure = aids.has_treasure
    plain: Observer[Any, Aids, Screen]
    if kind == "features":
        plain = Observer(spaces.Box(0, 1, (feature_count(aids),), np.float32), writer_for(aids))
    elif kind == "raw":
        low, high = np.array([[0, -1, 0], [WALLED_IN, SCREEN_ROWS - 1, 1]])[:, : 2 + has_treasure]
        plain = Observer(spaces.Box(low, high, dtype=np.int8), write_raw)
    elif kind == PIXELS:
        plain = Observer(image_space(IMAGE_SIDE, IMAGE_SIDE), write_pixels)
    else:
        plain = Observer(spaces.Discrete(_SCREENS * (1 + has_treasure)), write_index)
    return with_notes(kind, aids, plain)


def with_notes(
    kind: str, aids: Aids, plain: Observer[Any, Aids, Screen]
) -> Observer[Any, Aids, Screen]:
    """`plain` with its setup, keeping notes if the observation or the reward needs them."""
    if kind == "features" or aids.counts_visits:
        note = note_visit if aids.counts_visits else note_frame
        return plain._replace(note=note, notes_size=notes_size(aids), setup=aids)
    return plain._replace(setup=aids)


def feature_count(aids: Aids) -> int:
    return _first_chart_feature(aids) + len(WALLS) * _CHART_FEATURES * aids.shows_chart


def _first_chart_feature(aids: Aids) -> int:
    return (aids.history + 1) * FRAME_FEATURES + len(WALLS) * _VISIT_COUNTS * aids.shows_visits


def writer_for(aids: Aids) -> Callable[[Aids, Screen, Notes, Row], None]:
    """The aids take a second to compile, so they are left out where none is shown."""
    return write_frames_and_aids if aids.shows_visits or aids.shows_chart else write_frames


def write_frames(aids: Aids, screen: Screen, notes: Notes, row: Row) -> None:
    for age in range(aids.history + 1):
        frame, first = age * FRAME_BYTES, age * FRAME_FEATURES
        walls, depth = notes[frame + WALLS_BYTE], notes[frame + ROW_BYTE]
        holding, key = notes[frame + HOLDING_BYTE], notes[frame + ACTION_BYTE]
        for action, wall in enumerate(WALLS):
            row[first + action] = 1.0 if walls & wall else 0.0
        if depth:
            row[first + _ROW + depth - 1] = 1.0
        if holding:
            row[first + _HOLDING] = 1.0
        if key:
            row[first + _ACTION + key - 1] = 1.0


def write_frames_and_aids(aids: Aids, screen: Screen, notes: Notes, row: Row) -> None:
    write_frames(aids, screen, notes, row)
    if aids.shows_visits:
        first = (aids.history + 1) * FRAME_FEATURES
        for action in range(len(WALLS)):
            if not is_blocked(aids.checks_walls, screen.walls, action):
                visits = min(visits_beyond(aids, notes, action), _VISIT_COUNTS - 1)
                row[first + action * _VISIT_COUNTS + visits] = 1
    if aids.shows_chart:
        _write_chart(aids, screen, notes, row)


def _write_chart(aids: Aids, screen: Screen, notes: Notes, row: Row) -> None:
    side = len(aids.columns)
    for action in range(len(WALLS)):
        if not is_blocked(aids.checks_walls, screen.walls, action):
            size, on_top = patch_beyond(notes, chart_byte(aids), side, screen.row, action)
            first = _first_chart_feature(aids) + action * _CHART_FEATURES
            row[first] = size > 0 and not on_top
            row[first + 1] = on_top > 0
            row[first + 2] = on_top / side
            row[first + 3] = size / (side * side)
            row[first + 4] = leads_back(notes, chart_byte(aids), side, screen.row, action)


def write_raw(aids: Aids, screen: Screen, notes: Notes, row: Row) -> None:
    row[0], row[1] = screen.walls, screen.row
    if aids.has_treasure:
        row[2] = screen.holding


def write_index(aids: Aids, screen: Screen, notes: Notes, row: Row) -> None:
    row[0] = screen.holding * _SCREENS + (screen.row + 1) * _WALL_VALUES + screen.walls


def _revealing(kind: str, aids: Aids) -> Observer[State, Aids, Screen]:
    side = len(aids.columns)
    treasure_places = side * side if aids.has_treasure else 0
    if kind == "features":
        size = feature_count(aids) + side + treasure_places
        return Observer(spaces.Box(0, 1, (size,), np.float32), writer_for(aids), reveal_features)
    if kind == "raw":
        low, high = np.array([[-side, HELD], [SCREEN_ROWS * side - 1, side * side - 1]])
        return Observer(spaces.Box(low, high, dtype=np.int16), reveal=reveal_raw)
    return Observer(spaces.Discrete(_places(aids) * (treasure_places + 1)), reveal=reveal_index)


def reveal_features(aids: Aids, state: State, row: Row) -> None:
    column, side = feature_count(aids), len(aids.columns)
    row[column + state.cell % side] = 1
    if state.treasure >= 0:
        row[column + side + state.treasure] = 1


def reveal_raw(aids: Aids, state: State, row: Row) -> None:
    row[0], row[1] = state


def _places(aids: Aids) -> int:
    """The cells, and outside."""
    return SCREEN_ROWS * len(aids.columns) + 1


def reveal_index(aids: Aids, state: State, row: Row) -> None:
    row[0] = (max(state.treasure, -1) + 1) * _places(aids) + max(state.cell, -1) + 1
