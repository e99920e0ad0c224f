"""The ladder against moves recorded from the original program on an MK-61 emulator."""

import gymnasium
import pytest

from cylinder_envs.ladder import State, display, numbering, overflow_stops
from cylinder_envs.ladder.rules import Event, move

SETUP = numbering.setup_of(4, 9, [8], 8)


def before(row):
    return State(tuple(row.speeds), tuple(row.coords), row.tier)


def after(row):
    return State(tuple(row.next_speeds), tuple(row.next_coords), row.next_tier)


def test_all_recorded_moves_match_in_state_display_and_halts(recorded_moves):
    assert len(recorded_moves) == 600
    for row in recorded_moves:
        reached, _ = move(SETUP, before(row), row.key)
        assert (reached, reached.tier) == (after(row), row.y), row
        assert display(reached) == row.display, row
        assert overflow_stops(before(row), row.key) == row.overflow_stops, row


def test_each_recorded_kind_of_move_is_its_event(recorded_moves):
    events = {"climb": Event.CLIMBED, "win": Event.WON, "refused": Event.REFUSED}
    events |= {"stay": Event.STAYED, "match": Event.STAYED}
    falls = {1: Event.FELL_ONE, 2: Event.FELL_TWO, 3: Event.FELL_THREE}
    for row in recorded_moves:
        _, event = move(SETUP, before(row), row.key)
        kind = row.case.split("-")[0]
        assert event == (falls[row.tier - row.next_tier] if kind == "fall" else events[kind]), row


def test_the_compiled_path_plays_the_recorded_moves(recorded_moves):
    for speed_sum in {sum(row.speeds) for row in recorded_moves} - {0}:
        rows = [row for row in recorded_moves if sum(row.speeds) == speed_sum]
        envs = gymnasium.make_vec("Cylinder/Ladder-v0", len(rows), speed_sum=speed_sum)
        envs.reset(options={"starts": [before(row) for row in rows]})
        _, _, won, _, info = envs.step([row.key for row in rows])
        assert list(envs.states) == [after(row) for row in rows]
        assert won.tolist() == [row.case == "win" for row in rows]
        assert (info["action_mask"][:, 1:] == [[s > 0 for s in r.next_speeds] for r in rows]).all()


@pytest.mark.parametrize(
    ("keys", "shown", "tier"),
    [
        ([2], "2033.4255", 1),
        ([2, 1], "143.4398", 1),
        ([2, 1, 3], "1214.5513", 2),
        ([4, 1, 4, 2, 3, 1], "323.2189", 5),
    ],
)
def test_the_worked_example_and_the_shortest_win(keys, shown, tier):
    env = gymnasium.make("cylinder_envs:Cylinder/LadderClassic-v0")
    env.reset()
    for key in keys:
        _, _, won, _, _ = env.step(key)
    assert (display(env.unwrapped.state), env.unwrapped.state.tier, won) == (shown, tier, tier == 5)
