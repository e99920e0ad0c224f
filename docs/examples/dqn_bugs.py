"""Diagnoses dqn.py without a fault and with three: python docs/examples/dqn_bugs.py [SEED]"""

import sys

from dqn import MAZE, MAZE_GAMMA, MAZE_OPTIONS, MOVE_LIMIT, train_on_maze

from cylinder_agents import diagnose

if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    for faults in ([], ["timeout-as-ending"], ["bootstrap-through-ending"], ["discount-too-short"]):
        q = train_on_maze(faults, seed=seed)
        found = diagnose(MAZE, q=q, gamma=MAZE_GAMMA, max_episode_steps=MOVE_LIMIT, **MAZE_OPTIONS)
        print(f"Planted: {faults}\n{found}\n")
