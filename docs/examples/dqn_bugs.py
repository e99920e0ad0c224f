"""Plants three classic bugs in dqn.py, one at a time: python docs/examples/dqn_bugs.py [SEED]"""

import sys

from dqn import MAZE, MAZE_GAMMA, MAZE_OPTIONS, train_on_maze

from cylinder_agents import diagnose

BUGS: dict[str, list[str]] = {
    "correct": [],
    "time-out ends": ["timeout-as-ending"],
    "through a win": ["bootstrap-through-ending"],
    "discount twice": ["discount-too-short"],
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


def column(seed: int, faults: list[str]) -> dict[str, float | None]:
    found = diagnose(MAZE, q=train_on_maze(faults, seed=seed), gamma=MAZE_GAMMA, **MAZE_OPTIONS)
    errors = {row.distance: row.overestimation for row in found.by_distance}
    return {name: found.scalars()[name] for name in FIGURES} | {
        f"overestimation at distance {distance}": errors[distance] for distance in DISTANCES
    }


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    columns = [column(seed, faults) for faults in BUGS.values()]
    print(f"{'':30}", *(f"{name:>15}" for name in BUGS))
    for name in columns[0]:
        print(f"{name:30}", *(f"{each[name]:15.3f}" for each in columns))
