"""What help an agent of the leaderboard had, and which track that puts it in."""

from saved import Row

_OPEN_TO_ALL = ("masks", "shaped reward", "sparse reward", "starts on any tier", "short episodes")


def help_of(row: Row) -> list[str]:
    assert row.config
    options, algorithm = row.config.training_task.game.options, row.config.algorithm
    had = {
        f"{options['observation']} observation": options["observation"] != "features",
        "forecast": options.get("forecast"),
        f"last {options.get('history')} screens": options.get("history"),
        "visit counts": options.get("visits"),
        "chart": options.get("chart"),
        "hidden state": options.get("reveal"),
        "the rules as a model": algorithm == "ValueLearning",
        "masks": algorithm in ("MaskablePPO", "PQN", "GruPPO"),
        f"{options['reward']} reward": options["reward"] != "moves",
        "starts on any tier": options.get("any_tier"),
        "short episodes": row.config.training_move_limit,
    }
    return [name for name, is_on in had.items() if is_on]


def is_model_free(row: Row) -> bool:
    """In the sense of the first track, which also asks for the default observation."""
    return all(name in _OPEN_TO_ALL for name in help_of(row))
