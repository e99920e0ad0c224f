"""The whole solved game as arrays, under the user's own discount and reward."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import MAX_MOVE_LIMIT, Array, Task
from cylinder_agents.evaluation.evaluate import Scoring
from cylinder_agents.evaluation.tabulation import checked_probabilities, require_table, tabulate
from cylinder_agents.players.loading import AgentLike, load_agent
from cylinder_agents.solvers import dynamic_programming as dp
from cylinder_agents.solvers.exploring import whole_space
from cylinder_agents.solvers.judge import Judge, Position
from cylinder_agents.solvers.mdp import MDP, WIN, UnsolvableError
from cylinder_agents.solvers.observed import ObservedMDP
from cylinder_agents.solvers.optimum import Optimum, read_discount, require_reward_by_state
from cylinder_agents.support import progress
from cylinder_envs.compiled.observing import Observations
from cylinder_envs.compiled.threads import blocks
from cylinder_envs.core.grid import OFF_GRID
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.state import columns_of
from cylinder_envs.registry import make_game
from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number
from cylinder_envs.support.memory import require_room


class GroundTruth:
    """The solved game, with a row for each state that is still in play. It sees what is hidden.

    With sticky keys a row is a state and the key that was pressed last. The first rows have none.

    Further keywords are the env's options. Where a method takes these arguments:

    - `policy` is None for perfect play; an array with an action, or with every action's
      probability, for each row; or anything that `load_agent` takes, if it has no memory.
    - `horizon` is the number of moves that count. None counts them all, as a critic does.
    - `deterministic=False` asks an agent for its sampled play.
    - `rows` is a row or an array of them. None is all of them.
    """

    def __init__(self, env: str, *, gamma: float = 1.0, **options: Any) -> None:
        self.gamma = read_discount(gamma)
        self._task = Task.holding(env, make_game(env, options))  # a horizon stands for a move limit
        self._options = self._task.self_contained(options)
        self._space = whole_space(self._task.world)
        self._space.require_distances()

    def __len__(self) -> int:
        return self._space.size

    @property
    def starts(self) -> Array:
        """The row of each start."""
        return np.array(np.r_[self._space.starts])

    @cached_property
    def distances(self) -> Array:
        """The fewest moves to a win, or the integer type's maximum where there is none."""
        found = self._space.distances
        signed = found.astype(np.promote_types(found.dtype, np.int8))  # users will negate them
        signed[found == np.iinfo(found.dtype).max] = np.iinfo(signed.dtype).max
        return signed

    def transitions(self) -> Array:
        """For each row and pressed key, the next row, or -1 if the move wins. See `next_values`."""
        return self._space.mdp.successors.copy()

    def last_keys(self, rows: Any = None) -> Array:
        """The key that may stick in each row, or -1 if none can."""
        return np.array(self._space.last_keys(self._read_rows(rows)))

    def rewards(self) -> Array:
        """For each row and action, the reward to expect."""
        return self._space.mdp.rewards(self._payoffs)

    def next_values(self, values: Any) -> Array:
        """For each row and action, the value of the row that it leads to, and 0 after a win."""
        return self._space.mdp.next_values(self._one_for_each_row("values", values))

    def values(
        self, policy: Any = None, *, horizon: int | None = None, deterministic: bool = True
    ) -> Array:
        """The return to expect of an episode that begins in each row."""
        if policy is None and horizon is None:
            return self._in_blocks(self._optimum.values)
        mdp, _, values = self._solve(policy, _read_horizon(horizon), deterministic)
        return np.asarray(values[mdp.starts])

    def action_values(
        self, policy: Any = None, *, horizon: int | None = None, deterministic: bool = True
    ) -> Array:
        """The return to expect of each row and action, if the policy plays on from there."""
        if policy is None and horizon is None:
            self._space.plain.mdp  # noqa: B018 (it refuses a game that is too large for a table)
            is_whole = self.gamma == 1 and self._task.reward.name == "moves"
            is_whole = is_whole and not self._task.world.sticky
            return self._in_blocks(
                self._optimum.action_values, np.float32 if is_whole else np.float64
            )
        horizon = _read_horizon(horizon)
        mdp, rewards, later = self._solve(policy, horizon and horizon - 1, deterministic)
        return np.asarray(dp.action_values(mdp, later, rewards, self.gamma)[mdp.starts])

    def occupancy(
        self, policy: Any = None, *, horizon: int | None = None, deterministic: bool = True
    ) -> Array:
        """For each row, the sum over t of gamma**t * P(there after t moves), from the env's starts.

        Perfect play is that with no horizon, and among its best actions takes the soonest win.
        """
        if policy is None:
            policy = dp.perfect_actions(self._space.mdp, self.action_values())
        mdp, states, table = self._tabulate(policy, deterministic)
        mdp = replace(mdp, starts=mdp.starts[self.starts])
        visits = dp.occupancy(mdp, table, self.gamma, _read_horizon(horizon))
        return np.bincount(states, visits, len(self))

    def observations(self, rows: Any = None) -> Array:
        """As this env shows them when an episode begins there, so with no earlier key or screen."""
        return self._shown(self._task, rows, 0)

    def action_masks(self, rows: Any = None) -> Array:
        return self._shown(self._task, rows, 1)

    def indices(self, rows: Any = None) -> Array:
        """What the env would show in these rows with observation="index"."""
        return self._shown(self._task.presented(observation="index"), rows, 0)

    def rows_of_indices(self, indices: Any) -> Array:
        """The rows that show these `index` observations."""
        order, known = self._rows_by_index
        places = np.searchsorted(known[:-1], indices)
        if not np.array_equal(known[places], indices):
            raise CylinderError(
                f"Not all of {quoted(indices)} are the index of a state that is still in play and "
                "that a start leads to."
            )
        return np.asarray(order[places])

    def row_of(self, state: Any, last_key: int = NO_ACTION) -> int:
        """The row of a state, or of anything that `start` takes."""
        keys = np.array(
            [whole_number("last_key", last_key, NO_ACTION, self._task.world.action_count - 1)]
        )
        try:
            state = self._task.game.read_start(state)
        except CylinderError:  # a game may take only the starts that it deals
            if type(state) is not type(self.state_at(0)):
                raise
        with suppress(KeyError):
            if (row := int(self._space.numbers_of_states([state])[0])) != WIN:
                return int(self._space.with_last_keys(np.array([row]), keys)[0])
        raise CylinderError(f"No start of this env leads to {quoted(state)} while in play.")

    def state_at(self, row: int) -> Any:
        return self._space.state_at(range(len(self))[row])

    def grid(self, values: Any, last_key: int = NO_ACTION, **fields: Any) -> Array:
        """A value for each row laid out as the game's map, with NaN where no state lies.

        If several states share a place, choose among them by their fields, as in `treasure=0`.
        """
        values, grid = self._one_for_each_row("values", values), self._task.game.state_grid()
        if grid is None:
            raise CylinderError(f"{self._task.env} has no map.")
        states, columns = self._space.fields_of(self._read_rows(None)), columns_of(self.state_at(0))
        places = grid.places(states)
        places[self.last_keys() != last_key] = OFF_GRID
        for name, value in fields.items():
            is_chosen = states[:, columns[one_of("field of the state", name, columns)]] == value
            places[~is_chosen.all(axis=1)] = OFF_GRID
        rows = np.flatnonzero(places != OFF_GRID)
        if not len(rows):
            raise CylinderError(f"No state that a start leads to has {quoted(fields)}.")
        if len(np.unique(places[rows])) < len(rows):
            sharing = states[places == np.bincount(places[rows]).argmax()]
            varying = [name for name, at in columns.items() if np.ptp(sharing[:, at], axis=0).any()]
            example = getattr(self.state_at(int(rows[0])), varying[0])
            raise CylinderError(
                f"Several states share a place on the map, and differ in {' and '.join(varying)}. "
                f"Choose among them, as in {varying[0]}={example}."
            )
        laid_out = np.full((np.prod(grid.shape), *values.shape[1:]), np.nan)
        laid_out[places[rows]] = values[rows]
        return laid_out.reshape(*grid.shape, *values.shape[1:])

    @cached_property
    def _payoffs(self) -> tuple[float, ...]:
        require_reward_by_state(self._task)
        return self._task.reward.payoffs

    @cached_property
    def _optimum(self) -> Optimum:
        return Optimum(Judge(self._space), self._payoffs, self.gamma)

    @cached_property
    def _rows_by_index(self) -> tuple[Array, Array]:
        indices = self.indices()
        order = np.argsort(indices, kind="stable")
        if not np.diff(indices[order]).all():
            raise CylinderError(
                f"{self._task.env} shows the same index in several states. Add reveal=True, to the "
                "env and to its GroundTruth, for an index of the whole state."
            )
        return order, indices[order]

    def _solve(
        self, policy: Any, horizon: int | None, deterministic: bool
    ) -> tuple[MDP, Array, Array]:
        """An MDP with a start in each of our rows, its rewards, and the values in it."""
        payoffs = self._payoffs
        if policy is None:
            mdp = self._from_any_row()
            rewards = mdp.rewards(payoffs)
            return mdp, rewards, dp.optimal_values(mdp, rewards, self.gamma, horizon)
        mdp, _, table = self._tabulate(policy, deterministic)
        rewards = mdp.rewards(payoffs)
        return mdp, rewards, dp.policy_values(mdp, table, [rewards], self.gamma, horizon)[0]

    def _tabulate(self, policy: Any, deterministic: bool) -> tuple[MDP, Array, Array]:
        """An MDP with a start in each of our rows, our row for each of its own, and the policy."""
        if isinstance(policy, np.ndarray | list | tuple):
            return self._from_any_row(), np.arange(len(self)), self._read_table(policy)
        agent = self._load(policy)
        scoring = Scoring(agent, deterministic, None, 0)
        try:
            played, is_fixed = scoring.evidence(), scoring.doubt is None
            require_table(agent, played, is_fixed)
            shown = agent.task.presented(reward="moves").observation
            observed = ObservedMDP(self._space, shown, anywhere=True)
            return observed.mdp, observed.states, tabulate(agent, observed, played, is_fixed)
        except UnsolvableError as reason:
            raise UnsolvableError(
                f"The agent {quoted(agent.name)} has no values by state. {reason} `diagnose` "
                "judges such an agent along its own play."
            ) from None

    def _load(self, policy: AgentLike) -> Agent:
        given = {} if isinstance(policy, Agent) else self._options
        agent = load_agent(self._task.env, policy, **given)
        if (agent.task.env, agent.task.world.options) != (self._task.env, self._task.world.options):
            raise CylinderError(
                f"The agent {quoted(agent.name)} plays with {dict(agent.task.world.options)}, and "
                f"this GroundTruth is of {dict(self._task.world.options)}. Give both the same."
            )
        return agent

    def _from_any_row(self) -> MDP:
        return replace(self._space.mdp, starts=np.arange(len(self)))

    def _read_table(self, policy: Any) -> Array:
        table, actions = self._one_for_each_row("policy", policy), self._task.world.action_count
        if table.ndim > 1:
            return checked_probabilities("A policy", table, (len(self), actions))
        if not np.isin(table, range(actions)).all():
            raise CylinderError(f"Actions are from 0 to {actions - 1}, not {quoted(policy)}.")
        return np.asarray(table[:, None] == np.arange(actions))

    def _one_for_each_row(self, what: str, values: Any) -> Array:
        array = np.asarray(values, dtype=np.float64)
        if array.shape[:1] != (len(self),):
            raise CylinderError(
                f"{what} must have an entry for each of the {len(self):,} rows, not the shape "
                f"{array.shape}. For a table by `index` observation, use table[truth.indices()]."
            )
        return array

    def _read_rows(self, rows: Any) -> Array:
        array = np.arange(len(self)) if rows is None else np.asarray(rows)
        if array.size and (
            array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= len(self)
        ):
            raise CylinderError(
                f"Rows are whole numbers from 0 to {len(self) - 1}, not {quoted(rows)}. The -1 in "
                "transitions() is a win, which has no row."
            )
        return array.astype(np.int64, copy=False)

    def _shown(self, task: Task, rows: Any, part: int) -> Array:
        """The rows' observations, or their masks."""
        observe = Observations(task.world, task.observation).of
        example = observe(self._space.fields_of(np.zeros(1, np.int64)))[part]
        count = len(self) if rows is None else np.size(rows)
        require_room(f"Showing {count:,} rows", {"the result": count * example.nbytes})
        rows = self._read_rows(rows)
        shown = np.empty((count, *example.shape[1:]), example.dtype)
        for block in blocks(count):
            these = rows.ravel()[block]
            shown[block] = observe(
                self._space.fields_of(these), None, self._space.last_keys(these)
            )[part]
        return shown.reshape(rows.shape + example.shape[1:])

    def _in_blocks(self, figure: Callable[[Position], Array], dtype: Any = np.float64) -> Array:
        """A figure of perfect play for every row, with no more memory than the answer takes."""
        example = figure(Position(*np.zeros((2, 1), np.int64)))
        require_room(f"Valuing {len(self):,} rows", {"the result": len(self) * example.nbytes})
        found = np.empty((len(self), *example.shape[1:]), dtype)
        with progress.bar("Valuing every state", len(self)) as advance:
            for block in blocks(len(self)):
                rows = np.arange(block.start, block.stop)
                found[block] = figure(Position(rows, rows))
                advance(len(rows))
        return found


def _read_horizon(horizon: int | None) -> int | None:
    return None if horizon is None else whole_number("horizon", horizon, 1, MAX_MOVE_LIMIT)
