"""Tasks for Inspect AI, which finds them as cylinder_agents/games and cylinder_agents/puzzles.

Inspect imports this whenever it starts, so the solvers load only once a task is made.
"""

from collections.abc import Callable
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, GenerateConfig
from inspect_ai.scorer import (
    Metric,
    SampleScore,
    Score,
    Scorer,
    Target,
    mean,
    metric,
    scorer,
    stderr,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import registry_info

from cylinder_envs import RecordEpisodes, TextPlay
from cylinder_envs.core import rng
from cylinder_envs.registry import env_spec
from cylinder_envs.support.errors import whole_number
from cylinder_envs.support.files import append_bytes

MAX_SAMPLES = 100_000
_REPLY = GenerateConfig(max_tokens=2048)  # which Inspect's --max-tokens overrules
_FIGURES = ("win_rate", "mean_moves", "optimal_moves", "unreadable_replies")


def _packaged_task(make: Callable[..., Task]) -> Any:
    """Inspect leaves out the package's name in an editable install, and then cannot find it."""
    registered = task(make)
    if "/" in registry_info(registered).name:
        return registered
    return task(name=f"cylinder_agents/{make.__name__}")(make)


@_packaged_task
def games(
    env: str = "LadderTiny-v0",
    episodes: int = 20,
    seed: int = 0,
    max_turns: int | None = None,
    record: str | None = None,
    options: dict[str, Any] | None = None,
) -> Task:
    """Whole games. Each is added to the episode file `record` as soon as it is over."""
    from cylinder_agents.core.task import MOVE_LIMIT
    from cylinder_agents.core.task import Task as Setting

    options = {**(options or {}), **({} if max_turns is None else {MOVE_LIMIT: max_turns})}
    setting = Setting.of(env, options)  # which refuses now, before any model is paid
    count = whole_number("episodes", episodes, 1, MAX_SAMPLES)
    seeds = islice(rng.random_numbers(whole_number("seed", seed, 0)), count)
    if record:
        append_bytes(record, b"")
    play, samples = _text_env(setting.env, options), []
    for each in seeds:  # kept as text, since Inspect's viewer would round so large a number
        game = {"env": setting.env, "options": options, "seed": str(each)}
        samples.append(Sample(play.reset(seed=each)[0], metadata=game))
    return Task(samples, solver=take_turns(record), scorer=against_perfect_play(), config=_REPLY)


def _text_env(env: str, options: dict[str, Any]) -> TextPlay:
    return TextPlay(gymnasium.make(env_spec(env).id, **options))


def _begun(state: TaskState, record: str | Path | None) -> gymnasium.Env[str, str]:
    game: gymnasium.Env[str, str] = _text_env(state.metadata["env"], state.metadata["options"])
    if record:
        game = RecordEpisodes(game, record, str(state.model), append=True)
    game.reset(seed=int(state.metadata["seed"]))
    return game


def _is_out_of_context(state: TaskState) -> bool:
    """Whether the model's context is full, so that its last output is an error and no reply."""
    return bool(state.output.choices) and state.output.stop_reason == "model_length"


@solver
def take_turns(record: str | None = None) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        game, is_over = _begun(state, record), False  # never closed: a broken game is no lost one
        while not is_over:
            state = await generate(state)
            if _is_out_of_context(state):
                state.messages.pop()
                break
            screen, _, won, timed_out, _ = game.step(state.output.completion)
            state.messages.append(ChatMessageUser(content=screen))
            is_over = won or timed_out
        return state

    return solve


@metric
def totals() -> Metric:
    """The means over the games, and the ends of their 95% intervals, such as `ratio_low`."""

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        if not scores:  # Inspect asks before the first game is over
            return {}
        games: list[Any] = [each.score.value for each in scores]
        columns = {name: np.array([game[name] for game in games], float) for name in _FIGURES}
        means = {name: float(column.mean()) for name, column in columns.items()}
        figures = {"ratio": means["mean_moves"] / means["optimal_moves"], **means}
        intervals = _intervals(scores[0].sample_metadata or {}, columns)
        for name in [*figures]:
            if interval := intervals.get(f"{name}_interval"):
                figures[f"{name}_low"], figures[f"{name}_high"] = interval
        return figures

    return compute


def _intervals(game: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    """As `evaluate` gives them. Text shows only the screen, so no model can beat perfect play."""
    from cylinder_agents.core.task import Task as Setting
    from cylinder_agents.evaluation.intervals import Sampling, intervals_of
    from cylinder_agents.evaluation.scores import Scores
    from cylinder_agents.solvers.posing import problem_of

    task = Setting.of(game["env"], game["options"])
    reference = problem_of(task, [task.game.deal(0)]).reference
    scores = Scores.of_moves(reference, *(columns[name] for name in _FIGURES[:3]))
    sampling = Sampling(False, task.move_limit)
    return intervals_of(task, scores, None, sampling, len(task.starts) > 1, may_beat=False)


@scorer(metrics=[totals()])
def against_perfect_play() -> Scorer:
    """Replays the replies, so that a game which a limit or a full context ended is a time-out."""

    async def score(state: TaskState, target: Target) -> Score:
        from cylinder_agents.episodes.score import score_recording

        replies = [message.text for message in state.messages if message.role == "assistant"]
        with TemporaryDirectory() as folder:
            with _begun(state, file := Path(folder, "game.jsonl")) as game:
                for reply in replies or [""]:  # a recording needs a move
                    game.step(reply)
            found = score_recording(file)
        figures = {name: getattr(found, name) for name in _FIGURES}
        if not replies:
            figures["unreadable_replies"] = 0
        return Score(value=figures, explanation=f"Against {found.reference} play.")

    return score


@_packaged_task
def puzzles(
    env: str = "LadderSmall-v0",
    distance: int = 2,
    count: int = 100,
    seed: int = 0,
    split: str = "test",
    options: dict[str, Any] | None = None,
) -> Task:
    """Positions that are each answered with one line of keys."""
    from cylinder_agents.text.puzzle import puzzles as endless

    chosen = endless(env, distance, split=split, seed=seed, **(options or {}))
    samples = [
        Sample(each.prompt, target=each.solution, metadata=asdict(each))
        for each in islice(chosen, whole_number("count", count, 1, MAX_SAMPLES))
    ]
    return Task(samples, scorer=by_the_rules(), config=_REPLY)


@scorer(metrics={"*": [mean(), stderr()]})
def by_the_rules() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        from cylinder_agents.text.puzzle import Puzzle

        if _is_out_of_context(state):
            return Score(value={"score": 0.0, "unreadable": 0}, explanation="The context is full.")
        puzzle, reply = Puzzle(**state.metadata), state.output.completion
        value = {"score": puzzle.score(reply), "unreadable": int(puzzle.read(reply) is None)}
        return Score(value=value, answer=reply)

    return score
