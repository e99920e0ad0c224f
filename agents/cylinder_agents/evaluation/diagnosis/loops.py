"""The loops that play goes round for ever, where it always chooses the same."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cylinder_agents.evaluation.diagnosis.facts import Loop
from cylinder_agents.evaluation.diagnosis.values import Values

_STATES_OF_A_LOOP = 12


def loops_of(values: Values) -> list[tuple[float, int]]:
    """For each loop, the share of the starts that it catches and one of its rows, largest first."""
    if not values.is_certain:
        return []
    play = values.play
    chain, states = play.chain, play.problem.states(play.rows)
    rows = np.flatnonzero(chain.is_trapped & ~play.is_cut_off)
    if not len(rows):
        return []
    # A loop may be in the chain many times, once for each episode or belief that leads into it.
    steps = states[rows].astype(np.int64) * values.task.action_count + play.policy[rows].argmax(1)
    order = np.lexsort((steps, chain.traps[rows]))
    rows, steps = rows[order], steps[order]
    firsts = np.flatnonzero(np.diff(chain.traps[rows], prepend=-1))
    shares = np.add.reduceat(chain.arrivals(play.starts)[rows], firsts)
    ends = np.append(firsts[1:], len(rows))
    loops: dict[bytes, list[float]] = {}
    for trap in np.flatnonzero(shares > 0).tolist():
        loop = loops.setdefault(
            steps[firsts[trap] : ends[trap]].tobytes(), [0.0, int(rows[firsts[trap]])]
        )
        loop[0] += float(shares[trap])
    return sorted(((share, int(row)) for share, row in loops.values()), key=lambda loop: -loop[0])


def described(values: Values, share: float, row: int, command: Callable[[Any], str]) -> Loop:
    task, play = values.task, values.play
    matrix, rows = play.chain.matrix, [row]
    while (following := int(matrix.indices[matrix.indptr[rows[-1]]])) != row:
        rows.append(following)
    shown = rows[:_STATES_OF_A_LOOP]
    numbers, actions = play.problem.states(play.rows[shown]), play.policy[shown].argmax(axis=1)
    states = [task.write_start(play.problem.space.state_at(n)) for n in numbers.tolist()]
    _, masks = play.problem.observer(task.seen_raw())(play.rows[shown])
    is_masked = not masks[np.arange(len(shown)), actions].all()
    keys = [task.keys[action] for action in actions]
    return Loop(share, len(rows), states, keys, is_masked, command(states[0]))
