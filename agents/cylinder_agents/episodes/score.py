"""Scores a recording, as `evaluate` scores an agent's own play."""

import json
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from cylinder_agents.core.rollout import BATCH_SIZE, NOT_PLAYED, Played
from cylinder_agents.core.task import MAX_MOVE_LIMIT, MOVE_LIMIT, Array, Task
from cylinder_agents.episodes.analysis import setting_of
from cylinder_agents.evaluation.evaluate import MAX_EPISODES
from cylinder_agents.evaluation.scores import RECORDED, Scores, flat_returns, is_flat, played_scores
from cylinder_agents.evaluation.summary import Evaluation, summarise
from cylinder_agents.solvers.posing import problem_of, state_problem
from cylinder_envs.episodes.file import Episode, read_episodes
from cylinder_envs.registry import move_limit
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted, whole_number
from cylinder_envs.support.files import PathLike

_LISTED_PARTS = 20


def score_recording(
    file: PathLike, part: int | None = None, episodes: int | None = None, limit: int | None = None
) -> Evaluation:
    """A part is one player's episodes of one game. They are counted from 1, as they appear."""
    part = None if part is None else whole_number("part", part, 1)
    limit = None if limit is None else whole_number(MOVE_LIMIT, limit, 1, MAX_MOVE_LIMIT)
    parts, kept = _Parts(), None
    for episode in _first_episodes(file, episodes):
        ends_at = limit or episode.move_limit or move_limit(episode.env, episode.trail.game.options)
        if parts.add(episode, ends_at) == part or part is None:
            kept = kept or _Episodes(episode, ends_at)
            kept.add(episode)
    if not parts.counts:
        raise CylinderError(f"{file} holds no episodes.")
    if kept is None:
        raise CylinderError(f"There is no part {part} in {file}. It holds {parts}.")
    if part is None and len({game for game, _ in parts.counts}) > 1:
        raise CylinderError(f"{file} mixes games, so choose one part with --part: {parts}.")
    if not kept.moves:
        raise CylinderError(f"{file} has no moves to score.")
    is_pooled = part is None and len(parts.counts) > 1
    return kept.evaluation(f"Its players are pooled, and --part takes one: {parts}." * is_pooled)


def _first_episodes(file: PathLike, count: int | None) -> Iterator[Episode]:
    count = None if count is None else whole_number("episodes", count, 1, MAX_EPISODES)
    whole = 0
    try:
        for whole, episode in enumerate(islice(read_episodes(file), count), 1):
            if whole > MAX_EPISODES:
                break
            yield episode
    except CylinderError as error:
        advice = f" To score the episodes before it, pass --episodes {whole}." if whole else ""
        raise CylinderError(f"{error}{advice}") from None
    if whole > MAX_EPISODES:
        raise CylinderError(f"A score is limited to {MAX_EPISODES:,} episodes. Use --episodes.")


class _Parts:
    """Counts the episodes of each game and player."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()
        self._numbers: dict[tuple[str, str], int] = {}

    def add(self, episode: Episode, limit: int) -> int:
        """The number of its part."""
        key = json.dumps(setting_of(episode) | {MOVE_LIMIT: limit}), episode.player
        self.counts[key] += 1
        return self._numbers.setdefault(key, len(self._numbers) + 1)

    def __str__(self) -> str:
        games = [json.loads(game) for game, _ in islice(self.counts, _LISTED_PARTS)]
        texts = []
        for game, (key, count) in zip(games, self.counts.items(), strict=False):
            others = [other for other in games if other["env"] == game["env"]]
            apart = [
                f" {name}={quoted(value)}"
                for name, value in game.items()
                if any(other.get(name) != value for other in others)
            ]
            label = f"{quoted(key[1])} on {game['env']}{''.join(apart)}"
            texts.append(f"{self._numbers[key]} ({label}, episodes {count:,})")
        more = len(self.counts) - len(games)
        return ", ".join(texts) + (f" and {more:,} more" if more else "")


class _Episodes:
    """Episodes of one game, cut at its move limit and held at two bytes a move."""

    def __init__(self, first: Episode, limit: int) -> None:
        self._task = replace(Task.holding(first.env, first.trail.game), move_limit=limit)
        self._options = dict(first.trail.game.options)
        self._players: dict[str, None] = {}
        self._numbers: dict[Any, int] = {}
        self._starts, self._lengths, self._wins = array("q"), array("q"), array("b")
        self._actions, self._pressed, self._unreadable = array("b"), array("b"), array("q")
        self._sees_state = array("b")

    def add(self, episode: Episode) -> None:
        trail, limit = episode.trail, self._task.move_limit
        self._options = {k: v for k, v in self._options.items() if trail.game.options.get(k) == v}
        self._players[episode.player] = None
        self._starts.append(self._numbers.setdefault(trail.states[0], len(self._numbers)))
        turns = episode.turns
        keys = sum(turns[:limit])
        self._lengths.append(len(turns))
        self._unreadable.append(len(turns[:limit]) - keys)
        self._wins.append(trail.won and len(turns) <= limit)
        self._sees_state.append(episode.sees_state)
        self._actions.extend(trail.actions[:keys])
        self._pressed.extend(trail.pressed[:keys])

    @property
    def moves(self) -> int:
        return len(self._actions) + sum(self._unreadable)

    def evaluation(self, note: str) -> Evaluation:
        task, states = self._task, list(self._numbers)
        has_beliefs = problem_of(task, [task.game.deal(0)]).beliefs is not None
        is_dealt = not has_beliefs or problem_of(task, states).beliefs is not None
        parts = []
        with progress.bar("Scoring", len(self._starts)) as advance:
            for starts, played, sees_state in self._batches(states):
                # One start that `optimal` has no plan for changes the reference of them all.
                problem = None if is_dealt else state_problem(task, played.starts)
                parts.append(played_scores(task, played, starts, sees_state, problem))
                advance(len(starts))
        scores, unreadable = Scores.joined(parts), np.asarray(self._unreadable)
        moves = np.where(scores.endings, scores.moves + unreadable, task.move_limit)
        returns = flat_returns(task, moves, scores.endings) if is_flat(task) else scores.returns
        notes = [note, *self._notes_on_endings()]
        if not is_dealt:
            notes.append("It has starts that this env never deals, so the reference is a bound.")
        shared = [*self._options, MOVE_LIMIT]
        observes = "not recorded"
        if any(self._sees_state):
            observes = "hidden state" + ", in some episodes" * (not all(self._sees_state))
        return summarise(
            task,
            replace(scores, moves=moves, returns=returns, regret=scores.regret + unreadable),
            RECORDED,
            is_drawn=len(task.starts) > 1 or len(states) > 1,
            may_beat=True,  # from starts that were chosen, or with help
            state_at=states.__getitem__,
            moves_judged=self.moves,
            unreadable_replies=int(unreadable.sum()),
            agent="; ".join(self._players),
            options=self._options | task.limit_option,
            changed_options={n: v for n, v in task.changed_options.items() if n in shared},
            observes=observes,
            play=RECORDED,
            seed=None,
            note=" ".join(filter(None, notes)) or None,
        )

    def _batches(self, states: list[Any]) -> Iterator[tuple[Array, Played, Array]]:
        lengths = np.minimum(self._lengths, self._task.move_limit) - self._unreadable
        moves, taken = np.array([self._actions, self._pressed], np.int8), 0
        for first in range(0, len(lengths), BATCH_SIZE):
            batch = slice(first, first + BATCH_SIZE)
            is_played = np.arange(lengths[batch].max()) < lengths[batch, None]
            actions, pressed = keys = np.full((2, *is_played.shape), NOT_PLAYED, np.int8)
            keys[:, is_played] = moves[:, taken : (taken := taken + lengths[batch].sum())]
            starts, won = np.array(self._starts[batch]), np.array(self._wins[batch], np.bool_)
            begins, no_seeds = [states[n] for n in starts], np.zeros_like(starts)
            played = Played(begins, actions, actions, pressed, no_seeds, won, False)
            yield starts, played, np.array(self._sees_state[batch], np.bool_)

    def _notes_on_endings(self) -> Iterator[str]:
        lengths, limit = np.asarray(self._lengths), self._task.move_limit
        too_long, left = lengths > limit, (lengths < limit) & ~np.asarray(self._wins, np.bool_)
        for these, what in ((too_long, "go on past"), (left, "were left unfinished before")):
            if these.any():
                yield (
                    f"Episodes that {what} the limit of {limit:,} moves count as time-outs: "
                    f"{these.sum():,} of {len(these):,}."
                )
        if too_long.any() or left.any():
            yield "If they were played under another limit, give it as --max-episode-steps."
