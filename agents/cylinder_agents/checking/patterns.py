"""What a learner with a given target comes to choose: the solution of the MDP that it believes in.

That MDP has two rows for each state of the env. The first is worth what follows the state in play.
The second is worth what a critic says of it, which is the mean over all that looks the same. A
target takes the share `trace` of its next value from the first row, as GAE's lambda does.
"""

from functools import cache

import numpy as np

from cylinder_agents.checking.probes import Design, Move
from cylinder_agents.core.faults import Target
from cylinder_agents.core.task import END, Array
from cylinder_agents.solvers.dynamic_programming import solve
from cylinder_agents.solvers.mdp import SparseMDP

Pattern = dict[str, float]
"""For each probe, by how much the sound side seems the better. Below zero it is reversed."""

TRACES = (0.0, 0.7, 0.95)
"""From one-step Q-learning to the usual PPO."""


@cache
def pattern(design: Design, target: Target, trace: float) -> Pattern:
    # Some faults make episodes endless, and so the discount must stay below 1.
    gamma = min(design.gamma, 0.95)
    discount = {"gamma": gamma, "squared": gamma**2, "none": 0.99}[target.discount]
    believed = _Beliefs(design, target, trace, discount)
    values = _optimal_action_values(*believed.mdp(), discount)[len(design.states) :]
    first_twins = {probe.name: values[believed.rows[probe.twins[0]]] for probe in design.probes}
    return {name: round(float(sound - other), 6) for name, (sound, other) in first_twins.items()}


def _optimal_action_values(transitions: Array, rewards: Array, gamma: float) -> Array:
    """`transitions` is states by actions by states, and what a row lacks of 1 ends the episode."""
    states, actions = rewards.shape
    rows = transitions.reshape(-1, states)
    chances = np.column_stack([rows, (1 - rows.sum(axis=1)).clip(0)])
    pairs, after = np.nonzero(chances > 1e-12)
    mdp = SparseMDP(
        size=states,
        action_count=actions,
        starts=range(states),
        state_actions=pairs,
        chances=chances[pairs, after],
        successors=np.where(after == states, END, after),
        events=pairs,
        payoffs=rewards.ravel(),
        endings_are_wins=False,
    )
    return solve(mdp, gamma).action_values(np.arange(states))


class _Beliefs:
    def __init__(self, design: Design, target: Target, trace: float, discount: float) -> None:
        self._design, self._target, self._discount = design, target, discount
        self._trace = 0 if target.next_value == "zero" else trace
        self.rows = {name: row for row, name in enumerate(design.states)}
        self._one = dict(zip(design.states, np.eye(len(self.rows)), strict=True))
        weights = np.array([design.starts.get(name, 0) for name in design.states])
        self._starts = weights / weights.sum()
        self._shown_before = np.array(
            [self._one[design.shown_before.get(name, name)] for name in design.states]
        )
        # A masked action is never played, so it counts as the other one.
        self._moves = [
            [state.moves[action if state.mask[action] else 1 - action] for action in (0, 1)]
            for state in design.states.values()
        ]

    def mdp(self) -> tuple[Array, Array]:
        """Its transitions and rewards."""
        visits, resets = self._visits()
        alike = self._alike() * visits
        rewards = np.array([[move.reward for move in moves] for moves in self._moves])
        if self._target.advantages_cross:
            luck = (rewards - alike @ rewards / alike.sum(axis=1, keepdims=True)).mean(axis=1)
            following = np.array([[self._next_start(m) @ luck for m in ms] for ms in self._moves])
            rewards += self._discount * self._trace * following
        rewards *= self._target.reward_sign

        critic = self._critic(visits)
        transitions = np.array([[self._next(m, critic) for m in moves] for moves in self._moves])
        false_moves = self._alike() @ resets * self._target.learns_reset_step
        total = (alike.sum(axis=1) + false_moves.sum(axis=1))[:, None]
        learned = np.tensordot(alike, transitions, 1) + self._followed(false_moves, critic)[:, None]
        return (
            np.concatenate([transitions, learned / total[..., None]]),
            np.concatenate([rewards, alike @ rewards / total]),
        )

    def _next(self, move: Move, critic: Array) -> Array:
        """The rows whose values are added to a move's reward."""
        if not move.end:
            return self._followed(self._last_seen(move), critic)
        by_source = {
            "last observation": self._last_seen(move) @ critic,
            "reset observation": self._next_start(move) @ critic,
            "next episode": self._followed(self._next_start(move), critic),
        }
        ends = move.end == "terminated"
        sources = self._target.after_ending if ends else self._target.after_timeout
        return sum((by_source[each] / len(sources) for each in sources), np.zeros(len(critic.T)))

    def _followed(self, states: Array, critic: Array) -> Array:
        played = np.concatenate([states, np.zeros_like(states)], axis=-1)
        return np.asarray(self._trace * played + (1 - self._trace) * states @ critic)

    def _critic(self, visits: Array) -> Array:
        """For each state, the rows that give its next value."""
        read = np.eye(len(visits))
        if not self._target.heeds_next_mask and "locked door" in self.rows:
            read[self.rows["locked door"]] = self._one["open door"]
        if self._target.next_value == "mean":
            read[:] = visits / visits.sum()
        if self._target.next_value == "zero":
            read[:] = 0
        return np.concatenate([np.zeros_like(read), read], axis=1)

    def _alike(self) -> Array:
        """Which states the learner cannot tell apart."""
        looks = np.array(
            [
                name
                if state.look == "question" and not self._target.clears_memory
                else f"{state.look} {state.mask}"
                for name, state in self._design.states.items()
            ]
        )
        return np.asarray(looks[:, None] == looks, np.float64)

    def _visits(self) -> tuple[Array, Array]:
        """In random play: how often each state is met, and how often it is shown before a start."""
        size = len(self.rows)
        onward = np.zeros((size, size))
        for row, moves in enumerate(self._moves):
            for move in moves:
                if move.then or not move.end:
                    onward[row] += self._one[str(move.then or move.to)] / 2
        visits = np.linalg.solve(np.eye(size) - onward.T, self._starts)

        resets = np.zeros((size, size))
        for weight, moves in zip(visits, self._moves, strict=True):
            for move in moves:
                shown = self._one[move.to][:, None] if move.to else self._shown_before.T
                resets += weight / 2 * shown * self._next_start(move)
        return visits, resets

    def _next_start(self, move: Move) -> Array:
        return np.asarray((self._one[move.then] if move.then else self._starts) * bool(move.end))

    def _last_seen(self, move: Move) -> Array:
        return self._one[move.to] if move.to else self._next_start(move) @ self._shown_before
