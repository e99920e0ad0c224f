"""How far an agent is from perfect play: exactly where that can be known, and else by sampling."""

import math

import numpy as np

from cylinder_agents.core.policy import SEARCH, Agent
from cylinder_agents.core.rollout import BATCH_SIZE, Played, Rollout
from cylinder_agents.core.task import Array
from cylinder_agents.core.trial import DRAWS, SAMPLES, try_out
from cylinder_agents.evaluation.computing import computed_scores
from cylinder_agents.evaluation.scores import Scores, played_scores
from cylinder_agents.evaluation.statistics import bounded_interval
from cylinder_agents.evaluation.summary import COMPUTED, EVERY_START, SAMPLED, Evaluation, summarise
from cylinder_agents.solvers.exploring import whole_space
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.support import progress
from cylinder_envs.support.errors import CylinderError, quoted, whole_number

DEFAULT_EPISODES = 2000
MAX_EPISODES = 10_000_000

_CHECKED_EPISODES = 256
_LEAST_EVIDENCE = 200  # moves that were repeated
_GROUPS = 40


def evaluate_agent(
    agent: Agent, deterministic: bool = True, episodes: int | None = None, seed: int = 0
) -> Evaluation:
    """Score exactly if possible. Giving `episodes` asks for play, of about that many episodes."""
    scoring = Scoring(agent, deterministic, episodes, whole_number("seed", seed, 0))
    return scoring.summary(*scoring.run())


def heeds_deterministic(agent: Agent, episodes: int | None = None) -> bool:
    """Whether it plays otherwise when it may sample, at a small share of what `episodes` cost."""
    count = min(math.ceil((episodes or DEFAULT_EPISODES) / 8), _CHECKED_EPISODES)
    greedy = Rollout(agent).play(agent.task.draw_starts(count, 0))
    return not Rollout(agent, deterministic=False).repeats(greedy)


class Scoring:
    """One agent's way to a score: a trial, and then the most exact method that it allows."""

    def __init__(self, agent: Agent, deterministic: bool, episodes: int | None, seed: int) -> None:
        self._agent, self._task, self._seed = agent, agent.task, seed
        self._is_bounded = episodes is not None
        budget = DEFAULT_EPISODES if episodes is None else episodes
        budget = whole_number("episodes", budget, 1, MAX_EPISODES)
        self._start_count = count = len(self._task.world.starts)
        self._has_every_start = count <= budget
        if self._has_every_start:
            self._starts = np.tile(self._task.all_starts(), math.ceil(budget / count))
        else:
            self._starts = self._task.draw_starts(budget, seed)

        if self._task.world.numbering:
            whole_space(self._task.world)  # which refuses now, if the play could not be judged
        samples = agent.samples(deterministic)
        self._draws_by_place = agent.is_ours and samples and hasattr(agent.policy, "reseed")
        self.rollout = Rollout(agent, deterministic, self._draws_by_place, seed)
        self.doubt: str | None = SAMPLES if samples else None
        """Why its play may differ from one time to the next."""
        self.note: str | None = None
        """Why the score is an estimate, where the user did not ask for one."""
        self.groups: Array | None = None
        """For each episode, the batch that it was in, if those in a batch may go together."""
        self._trial: list[Played] = []
        agent.reseed(seed)
        if not agent.is_ours:
            played, self.doubt = try_out(self.rollout, self._starts)
            self._trial = [played]
            self.note = self.doubt if deterministic else None

    def run(self) -> tuple[str, Scores]:
        is_certain = self.doubt is None and not self._task.world.sticky
        if is_certain and self._has_every_start and (found := self._from_every_start()):
            return found
        if not self._is_bounded:
            try:
                return COMPUTED, computed_scores(self._agent, self.evidence(), self.doubt is None)
            except UnsolvableError as reason:
                self.note = str(reason)
        return SAMPLED, self._sampled()

    def summary(self, method: str, scores: Scores) -> Evaluation:
        agent, is_fixed = self._agent, self.doubt != SAMPLES
        notes = [agent.caveat, self.note if method == SAMPLED else None]
        return summarise(
            agent.task,
            scores,
            method,
            self.groups,
            agent=agent.name,
            options=agent.options,
            observes=str(agent.task.observation),
            play=SEARCH if agent.searches else "greedy" if is_fixed else "sampled",
            seed=self._seed if method == SAMPLED else None,
            note=" ".join(filter(None, notes)) or None,
        )

    def evidence(self) -> Played:
        """Real play to check a table against. It takes more to check probabilities."""
        if self.doubt == DRAWS or self.rollout.one_at_a_time:
            raise UnsolvableError(self.note or "It has memory, or cannot play in a batch.")
        needs_more = self.doubt is not None and not self._agent.is_ours
        starts = self._starts[: DEFAULT_EPISODES if needs_more else _CHECKED_EPISODES]
        return Played.joined([*self._trial, self.rollout.play(starts)])

    def _from_every_start(self) -> tuple[str, Scores] | None:
        """A user's policy plays each start again. None if its play proves not to repeat."""
        count, is_ours = self._start_count, self._agent.is_ours
        wanted = count if is_ours else max(_CHECKED_EPISODES, self._tried)
        starts = self._starts[: math.ceil(wanted / count) * count]
        scores = self._play(starts, BATCH_SIZE, must_repeat=not is_ours)
        if scores is None:
            self.note = self.doubt = SAMPLES
            self.rollout.one_at_a_time = True  # the cause may be chance, or the batch
            return None
        if not is_ours and scores.moves.sum() < _LEAST_EVIDENCE:
            self.note = "So few moves cannot show that its play repeats. Allow more episodes."
            return SAMPLED, scores
        return EVERY_START, scores if self._is_bounded else scores.first(count)

    def _sampled(self) -> Scores:
        if self._draws_by_place:
            self._agent.reseed(self._seed)
        # A user's policy may toss one coin for a whole batch, so its interval needs many batches.
        is_grouped = self.doubt and not (self._agent.is_ours or self.rollout.one_at_a_time)
        size = min(math.ceil(len(self._starts) / _GROUPS), BATCH_SIZE) if is_grouped else BATCH_SIZE
        scores = self._play(self._starts, size)
        assert scores
        if is_grouped and len(scores) > self._tried:
            alone, together = np.arange(self._tried), np.arange(len(scores) - self._tried)
            self.groups = np.concatenate([alone, self._tried + together // size])
            self._require_same_alone(scores.moves[: self._tried], scores.moves[self._tried :], size)
        return scores

    def _play(self, starts: Array, size: int, must_repeat: bool = False) -> Scores | None:
        """The trial's episodes, and then the other starts in batches of this size."""
        parts = [played_scores(self._task, each, starts[: self._tried]) for each in self._trial]
        with progress.bar(f"Playing {self._agent.name}", len(starts) - self._tried) as advance:
            for first in range(self._tried, len(starts), BATCH_SIZE // size * size):
                these = starts[first : first + BATCH_SIZE // size * size]
                batches = [these[place : place + size] for place in range(0, len(these), size)]
                played = Played.joined([self.rollout.play(batch) for batch in batches])
                if must_repeat and not self.rollout.repeats(played):
                    return None
                parts.append(played_scores(self._task, played, these))
                advance(len(these))
        return Scores.joined(parts)

    def _require_same_alone(self, alone: Array, together: Array, size: int) -> None:
        """Play that does not repeat can be compared only by its means."""
        (low, high), (other_low, other_high) = (
            bounded_interval(moves, 1, self._task.move_limit, inflation, tail=1e-4)
            for moves, inflation in ((alone, 1), (together, size))
        )
        if high < other_low or other_high < low:
            raise CylinderError(
                f"The agent {quoted(self._agent.name)} takes {alone.mean():.1f} moves alone, but "
                f"{together.mean():.1f} in a batch. Its answer to one observation must not depend "
                "on the others, as it does if it normalises by the batch."
            )

    @property
    def _tried(self) -> int:
        return sum(len(played.starts) for played in self._trial)
