"""The whole project in about a minute: train on both games, score the agents, and film them."""

from dataclasses import dataclass
from pathlib import Path

from cylinder_agents.benchmark.curves import Level, learning_curves
from cylinder_agents.episodes.films import write_film
from cylinder_agents.episodes.record import record_episodes
from cylinder_agents.evaluation.evaluate import evaluate_agent
from cylinder_agents.evaluation.summary import Evaluation
from cylinder_agents.learning.config import load_config
from cylinder_agents.learning.training import train_run
from cylinder_agents.players.loading import load_agent
from cylinder_envs.episodes.file import read_episodes
from cylinder_envs.support.files import replacing
from cylinder_envs.support.locks import exclusive

_EPISODES = 10_000


@dataclass(frozen=True)
class Experiment:
    game: str
    config: str
    heuristic: str
    changes: dict[str, int]
    """To the shipped config, for a shorter run."""


@dataclass(frozen=True)
class Outcome:
    scores: list[Evaluation]
    """Random, the heuristic, the trained agent and the optimum."""
    files: list[Path]


_EXPERIMENTS = (
    Experiment(
        "ladder", "ladder-value", "greedy", {"steps": 100_000, "n_envs": 256, "evaluations": 10}
    ),
    Experiment("maze", "maze-gru", "wall-follower", {}),
)


def run_demo(out: Path, steps: int | None = None) -> list[Outcome]:
    """Run again on the same folder, it goes on from where it stopped."""
    with exclusive(out):
        return [_train_and_score(experiment, out, steps) for experiment in _EXPERIMENTS]


def _train_and_score(experiment: Experiment, out: Path, steps: int | None) -> Outcome:
    config = load_config(experiment.config).changed(**experiment.changes).changed(steps=steps)
    run = train_run(config, out / config.name, resume=True)
    agents = [
        load_agent(config.env, a) for a in ("random", experiment.heuristic, run.folder, "optimal")
    ]
    scores = [evaluate_agent(agent, episodes=_EPISODES) for agent in agents]

    curve, episode, film = (
        out / f"{experiment.game}{end}" for end in ("-curve.png", ".jsonl", ".gif")
    )
    last = run.metrics()[-1]
    marks = {
        "optimal, on the same starts": Level(last.optimal_moves),
        experiment.heuristic: Level(scores[1].mean_moves, scores[1].mean_moves_interval),
    }
    with replacing(curve) as scratch:
        learning_curves(
            {config.name: run.metrics()}, marks, f"{config.algorithm} on {config.env}"
        ).savefig(scratch)
    record_episodes(agents[2], episode, overwrite=True)
    write_film(next(read_episodes(episode)), film)
    return Outcome(scores, [run.folder, curve, episode, film])
