import pytest


@pytest.fixture(scope="session")
def made_up():
    """A stored evaluation in a game that takes 10 moves at best and 100 at most."""

    def score(ratio, play="greedy", error=None, **others):
        """Given the ends of the ratio's sampling error, it is an estimate."""
        return {
            "play": play,
            "observes": "raw",
            "options": {},
            "exact": error is None,
            "episodes": 20,
            "reference": "optimal",
            "win_rate": 1,
            "mean_moves": 10 * ratio,
            "optimal_moves": 10,
            "ratio": ratio,
            "ratio_range": [1, 10],
            "ratio_interval": error,
            "mean_moves_interval": error and [10 * end for end in error],
            "win_rate_interval": error and [0.832, 1],
            "optimal_moves_interval": None,
            "regret_per_move": 0.25,
            "mean_return": None,
            "optimal_return": None,
        } | others

    return score
