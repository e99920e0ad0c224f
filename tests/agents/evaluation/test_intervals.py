"""Every estimate of a score has its error, and shows it."""

import numpy as np

from cylinder_agents import evaluate


def test_no_ratio_reaches_below_perfect_play_unless_the_agent_sees_more():
    found = evaluate("Maze-v0", "optimal", sticky=0.25, episodes=36)
    assert found.mean_moves_interval[0] < found.optimal_moves
    assert (found.ratio_interval[0], found.wasted_moves_interval[0]) == (1, 0)
    assert found.optimal_moves_interval is None
    assert evaluate("Maze-v0", "omniscient", sticky=0.25, episodes=36).ratio_interval[0] < 1


def test_with_drawn_starts_the_intervals_hold_the_exact_figures():
    truth, held = evaluate("LadderTiny-v0", "greedy", max_episode_steps=6), []
    for seed in range(20):
        found = evaluate("LadderTiny-v0", "greedy", max_episode_steps=6, episodes=100, seed=seed)
        for name in ("ratio", "optimal_moves"):
            low, high = getattr(found, f"{name}_interval")
            held.append(low <= getattr(truth, name) <= high < 1.25 * low)
        for name in ("wasted_moves", "timeout_rate", "optimal_return"):
            low, high = getattr(found, f"{name}_interval")
            held.append(low <= getattr(truth, name) <= high < low + 1)
    assert (np.reshape(held, (20, -1)).mean(axis=0) >= 0.9).all()
    assert np.mean(held) >= 0.95


def test_the_terminal_and_the_cell_show_the_error_of_each_estimate(cli):
    found = evaluate("LadderTiny-v0", "random", episodes=50, reward="sparse")
    shown = ["evaluate", "LadderTiny-v0", "--agent", "random", "--set", "reward=sparse"]
    printed = cli(*shown, "--episodes", 50).out
    for text in (printed.partition("\n\n")[0], found._repr_html_()):
        assert "{:.4f}  (95%: {:.3f} to {:.3f})".format(found.ratio, *found.ratio_interval) in text
        assert text.count("(95%: ") == len(found.headline()) - 1 == 8
    assert "95%:" not in cli(*shown).out
