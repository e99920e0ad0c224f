"""The games and their solutions, written from the rule sheets and sharing no code with ours."""

from itertools import product

import numpy as np

WIN = "win"


def ladder_move(ring):
    def move(state, key):
        speeds, coords, tier = list(state[0]), state[1], state[2]
        if key:
            hand, speeds[key - 1], at = speeds[key - 1], 0, key - 1
            if not hand:
                return state
            for _ in range(hand):
                at = (at + 1) % len(speeds)
                speeds[at] += 1
        coords = [
            (coord + speed - 1) % ring + 1 for coord, speed in zip(coords, speeds, strict=True)
        ]
        in_reach = enumerate([*coords, ring][: tier + 1], 1)
        met = [other for other, coord in in_reach if other != tier and coord == coords[tier - 1]]
        tier = min(met, default=tier)
        return WIN if tier > len(speeds) else (tuple(speeds), tuple(coords), tier)

    return move


def ladder_states(tiers, ring, speed_sum):
    shares = [s for s in product(range(speed_sum + 1), repeat=tiers) if sum(s) == speed_sum]
    return list(product(shares, product(range(1, ring + 1), repeat=tiers), range(1, tiers + 1)))


def sticky_values(states, move, keys, sticky, gamma=1, win=-1, step=-1, policy=None, sweeps=400):
    """Action values, by last key (0 for none, else key + 1), state and action."""
    number = {state: n for n, state in enumerate([*states, WIN])}
    reached = np.array([[number[move(state, key)] for key in range(keys)] for state in states])
    values = np.zeros((keys + 1, len(number)))
    for _ in range(sweeps):
        paid = np.where(reached == len(states), win, step)
        pressing = paid + gamma * values[np.arange(keys) + 1, reached]
        slipping = [(1 - sticky) * pressing + sticky * pressing[:, [k]] for k in range(keys)]
        by_action = np.array([pressing, *slipping])
        values[:, :-1] = by_action.max(-1) if policy is None else (policy * by_action).sum(-1)
    return by_action
