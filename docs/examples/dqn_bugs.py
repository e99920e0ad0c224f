"""Plants three classic bugs in dqn.py, one at a time: python docs/examples/dqn_bugs.py [SEED]"""

import sys

from dqn import ENV, GAMMA, OPTIONS, Target, td_target, train

from cylinder_agents import diagnose

TARGETS: dict[str, Target] = {
    "correct": td_target,
    "time-out ends": lambda reward, later, won, cut: reward + GAMMA * later * ~(won | cut),
    "through a win": lambda reward, later, won, cut: reward + GAMMA * later,
    "discount twice": lambda reward, later, won, cut: reward + GAMMA * GAMMA * later * ~won,
}
FIGURES = (
    "estimate",
    "policy_value",
    "optimal_value",
    "stuck",
    "all_states/bellman_error",
    "win_error",
    "fitted_gamma",
)
DISTANCES = (1, 5, 10, 20, 40)


def column(seed: int, target: Target) -> dict[str, float | None]:
    found = diagnose(ENV, q=train(seed, target), gamma=GAMMA, **OPTIONS)
    errors = {row.distance: row.overestimation for row in found.by_distance}
    return {name: found.scalars()[name] for name in FIGURES} | {
        f"overestimation at distance {distance}": errors[distance] for distance in DISTANCES
    }


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    columns = [column(seed, target) for target in TARGETS.values()]
    print(f"{'':30}", *(f"{name:>15}" for name in TARGETS))
    for name in columns[0]:
        print(f"{name:30}", *(f"{each[name]:15.3f}" for each in columns))
