"""A solved env as arrays, under the user's own discount and reward."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import (
    END,
    MAX_MOVE_LIMIT,
    MOVE_LIMIT,
    Array,
    FiniteTask,
    Task,
    numbers_in,
)
from cylinder_agents.core.trial import try_out
from cylinder_agents.evaluation.evaluate import DEFAULT_EPISODES, starts_for
from cylinder_agents.evaluation.tabulation import PolicyTable, checked_probabilities, tabulate
from cylinder_agents.players.loading import AgentLike, load_agent
from cylinder_agents.solvers.beliefs import beliefs_along
from cylinder_agents.solvers.dynamic_programming import read_discount
from cylinder_agents.solvers.last_key import LastKeyMDP
from cylinder_agents.solvers.mdp import (
    UnsolvableError,
    by_blocks,
    numbered,
    require_table_of,
)
from cylinder_agents.solvers.policy_evaluation import as_policy, chain_of, evaluate_policy
from cylinder_agents.solvers.posing import observed, rewarded, state_problem
from cylinder_agents.solvers.problem import Problem, anywhere, plan_of
from cylinder_agents.solvers.space import StateSpace
from cylinder_agents.tables.envs import EnvLike, read_env, task_of
from cylinder_envs.core.grid import OFF_GRID
from cylinder_envs.core.parts import parts_of
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.state import columns_of
from cylinder_envs.episodes.file import Episode
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number
from cylinder_envs.support.memory import require_room


class GroundTruth:
    """A solved env, with a row for each state that is still in play. It sees what is hidden.

    In an env with a table `P`, a row is the state's own number. With sticky keys a row is a state
    and the key that was pressed last. The rows with no last key come first, and then they follow
    again for each key. Rewards and values then go by the chosen action, and allow for a slip.

    Values are right to the last few digits of double precision. Those of a sampling policy on a
    large game are found by iteration, to within 1e-11 of the largest reward for each move that
    counts. The first reward is not discounted, and with `gamma=1` a loop that only loses is worth
    minus infinity.

    Further keywords are the env's options. Where a method takes these arguments:

    - `policy` is None for perfect play; an array with an action, or with every action's
      probability, for each row; or anything that `load_agent` takes, if it has no memory.
    - `horizon` is the number of moves that count. None counts them all, as a critic does.
    - `deterministic=False` asks an agent for its sampled play.
    - `rows` is a row or an array of them. None is all of them.
    """

    @progress.bar("Solving")
    def __init__(self, env: EnvLike, *, gamma: float = 1.0, **options: Any) -> None:
        self.gamma = read_discount(gamma)
        if MOVE_LIMIT in options:
            raise CylinderError(f"Unknown option {MOVE_LIMIT!r}. Give a method a horizon instead.")
        self._env, self._options = read_env(env, options, needs_limit=False)
        self._task = task = task_of(self._env, self._options)
        self._plain = state_problem(task)
        if isinstance(task, Task):
            self._options = task.self_contained(self._options)
            self._game()[1].require_distances()

    def __len__(self) -> int:
        return self._plain.mdp.size

    @property
    def starts(self) -> Array:
        """The row of each start."""
        return np.array(numbers_in(self._plain.mdp.starts))

    def start_distribution(self) -> Array:
        """For each row, the chance that an episode begins there."""
        return self._plain.mdp.start_distribution()

    @cached_property
    def distances(self) -> Array | None:
        """The fewest moves to a win, or the integer type's maximum where there is none.

        It is None for an env in which nothing is a win.
        """
        if not isinstance(self._plain.space, StateSpace):
            return None
        found = np.tile(self._plain.space.distances, len(self) // self._plain.space.size)
        signed = found.astype(np.promote_types(found.dtype, np.int8))  # users will negate them
        signed[found == np.iinfo(found.dtype).max] = np.iinfo(signed.dtype).max
        return signed

    def transitions(self) -> Array:
        """For each row and pressed key, the next row, or -1 if it ends. See `next_values`."""
        mdp, keys = self._tabulated().mdp, np.arange(self._task.action_count)
        if self._task.has_chance and not isinstance(mdp, LastKeyMDP):
            raise CylinderError(
                f"In {self._task.env} an action may lead to several rows. Use transition_matrix() "
                "or next_values()."
            )

        def successors(rows: Array) -> Array:
            # Without chance, a table has one outcome for each row and action in turn.
            outcomes = keys + rows[:, None] * len(keys) * (not isinstance(self._task, Task))
            return mdp.successor(rows.repeat(len(keys)), outcomes.ravel()).reshape(len(rows), -1)

        return self._for_every_row(lambda rows: successors(rows).astype(np.int32))

    @progress.bar("Listing the transitions")
    def transition_matrix(self) -> Any:
        """A sparse array with a line for each row and action in turn, and each next row's chance.

        What a line lacks of 1 is the chance that the episode ends.
        """
        rows, actions = np.divmod(
            np.arange(len(self) * self._task.action_count), self._task.action_count
        )
        return self._tabulated().mdp.transitions(rows, actions)

    def last_keys(self, rows: Any = None) -> Array:
        """The key that may stick in each row, or -1 if none can."""
        return self._plain.last_keys(self._read_rows(rows))

    def rewards(self) -> Array:
        """For each row and action, the reward to expect."""
        return self._for_every_row(rewarded(self._tabulated(), self._task).mdp.rewards)

    def next_values(self, values: Any) -> Array:
        """For each row and action, the value of the row that it leads to, and 0 after an ending."""
        later, mdp = self._one_for_each_row("values", values), self._tabulated().mdp
        if later.ndim > 1:
            return np.stack([self.next_values(each) for each in np.moveaxis(later, -1, 0)], axis=-1)
        return self._for_every_row(lambda rows: mdp.next_values(later, rows))

    @progress.bar("Working out the values")
    def values(
        self, policy: Any = None, *, horizon: int | None = None, deterministic: bool = True
    ) -> Array:
        """The return to expect of an episode that begins in each row."""
        horizon = _read_horizon(horizon)
        if policy is None:
            return self._for_every_row(self._paying.solve(self.gamma, horizon).values)
        problem, table = self._tabulate(policy, deterministic, self._paying)
        return evaluate_policy(problem.mdp, table, self.gamma, horizon)[: len(self)]

    @progress.bar("Working out the values")
    def action_values(
        self, policy: Any = None, *, horizon: int | None = None, deterministic: bool = True
    ) -> Array:
        """The return to expect of each row and action, if the policy plays on from there."""
        horizon = _read_horizon(horizon)
        self._tabulated()
        if policy is None:
            return self._for_every_row(self._paying.solve(self.gamma, horizon).action_values)
        problem, table = self._tabulate(policy, deterministic, self._paying)
        later = evaluate_policy(problem.mdp, table, self.gamma, horizon and horizon - 1)
        return self._for_every_row(lambda rows: problem.mdp.action_values(later, self.gamma, rows))

    @progress.bar("Working out the occupancy")
    def occupancy(
        self, policy: Any = None, *, horizon: int | None = None, deterministic: bool = True
    ) -> Array:
        """For each row, the sum over t of gamma**t * P(there after t moves), from the env's starts.

        Perfect play is that with no horizon, and among its best actions takes the soonest ending.
        """
        if policy is None:
            policy = plan_of(self._paying.solve(self.gamma), lambda rows: rows, len(self)).actions(
                0
            )
        problem, table = self._tabulate(policy, deterministic, self._plain)
        first, horizon = problem.mdp.start_distribution(), _read_horizon(horizon)
        visits = chain_of(problem.mdp, table).occupancy(first, self.gamma, horizon)
        return np.asarray(visits.reshape(-1, len(self)).sum(axis=0))  # over any last keys

    @progress.bar("Observing the states")
    def observations(self, rows: Any = None) -> Array:
        """What the env shows when an episode begins in these rows.

        With no `rows`, it is everything that the env can show. So where that holds the last key, as
        the maze's features do, the rows follow again for each key. A policy may be such a table.
        """
        return self._shown(self._task, rows, 0)

    @progress.bar("Observing the states")
    def action_masks(self, rows: Any = None) -> Array:
        """One for each of `observations(rows)`."""
        return self._shown(self._task, rows, 1)

    @progress.bar("Observing the states")
    def indices(self, rows: Any = None) -> Array:
        """What the env would show in these rows with observation="index"."""
        return self._shown(self._task.indexed(), self._read_rows(rows), 0)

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
        key = whole_number("last_key", last_key, NO_ACTION, self._task.action_count - 1)
        if not isinstance(self._task, Task):
            return whole_number("A state", state, 0, len(self) - 1)
        try:
            state = self._task.game.read_start(state)
        except CylinderError:  # a game may take only the starts that it deals
            if type(state) is not type(self.state_at(0)):
                raise
        with suppress(KeyError):
            if (row := int(self._plain.begin([state])[0])) != END:
                return (row + (key + 1) * self._plain.space.size) % len(self)
        raise CylinderError(f"No start of this env leads to {quoted(state)} while in play.")

    def state_at(self, row: int) -> Any:
        number = whole_number("row", row, -len(self), len(self) - 1)
        return self._plain.space.state_at(number % self._plain.space.size)

    def beliefs(self, episode: Episode) -> Array:
        """Before each move of a recorded episode, the chance of each row, given the screens."""
        task, space = self._game()
        if not isinstance(episode, Episode):
            raise CylinderError(f"Give an episode from read_episodes, not {quoted(episode)}.")
        trail, theirs = episode.trail, parts_of(episode.trail.game).world
        if (theirs.game_class, theirs.dynamics) != (task.world.game_class, task.world.dynamics):
            raise CylinderError(
                f"The episode is of {episode.env} with {theirs.dynamics}, and this GroundTruth is "
                f"of {task.env} with {task.world.dynamics}."
            )
        count = len(trail.actions)
        require_room(f"The beliefs at {count:,} moves", {"the result": 8 * count * len(self)})
        rows = self._plain.along(self.state_at(self.row_of(trail.states[0])), trail.pressed)[:count]
        blocks, states = np.divmod(rows, space.size)  # a block of rows for each last key
        chances = np.zeros((count, len(self) // space.size, space.size))
        chances[np.arange(count), blocks] = beliefs_along(space, states, trail.pressed)
        return chances.reshape(count, len(self))

    def grid(self, values: Any, last_key: int = NO_ACTION, **fields: Any) -> Array:
        """A value for each row laid out as the game's map, with NaN where no state lies.

        If several states share a place, choose among them by their fields, as in `treasure=0`.
        """
        values, (task, space) = self._one_for_each_row("values", values), self._game()
        if (grid := task.game.state_grid()) is None:
            raise CylinderError(f"{task.env} has no map.")
        states = space.fields_of(self._plain.states(self._read_rows(None)))
        places, columns = grid.places(states), columns_of(self.state_at(0))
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
    def _paying(self) -> Problem:
        return rewarded(self._plain, self._task)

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

    def _game(self) -> tuple[Task, StateSpace]:
        if not (isinstance(self._task, Task) and isinstance(self._plain.space, StateSpace)):
            raise CylinderError(f"{self._task.env} has no map and no recordings.")
        return self._task, self._plain.space

    def _tabulated(self) -> Problem:
        require_table_of(len(self))
        return self._plain

    def _tabulate(
        self, policy: Any, deterministic: bool, problem: Problem
    ) -> tuple[Problem, Array]:
        """A problem whose first rows are ours, and the policy in it."""
        self._tabulated()
        if isinstance(policy, np.ndarray | list | tuple):
            return self._read_table(policy, problem)
        agent = self._load(policy)
        trial = try_out(agent, deterministic, starts_for(agent.task, DEFAULT_EPISODES, 0), 0)
        table = tabulate(trial, lambda: anywhere(observed(problem, agent.task)))
        if not isinstance(table, PolicyTable):
            raise UnsolvableError(
                f"The agent {quoted(agent.name)} has no values by state. {table} `diagnose` "
                "judges such an agent along its own play."
            )
        assert isinstance(table.policy, np.ndarray)
        return table.problem, table.policy

    def _load(self, policy: AgentLike) -> Agent[FiniteTask]:
        agent = load_agent(self._env, policy, **{} if isinstance(policy, Agent) else self._options)
        theirs, ours = dict(agent.task.world_options), dict(self._task.world_options)
        if theirs != ours:
            raise CylinderError(
                f"The agent {quoted(agent.name)} plays with {theirs}, and this GroundTruth is of "
                f"{ours}. Give both the same."
            )
        return agent

    def _read_table(self, policy: Any, problem: Problem) -> tuple[Problem, Array]:
        actions = self._task.action_count
        if len(policy) == len(self) * (actions + 1):  # made from `observations()`
            problem = observed(problem, self._task)
        table = self._one_for_each_row("policy", policy, problem.mdp.size)
        if table.ndim > 1:
            return problem, checked_probabilities("A policy", table, (len(table), actions))
        if not np.isin(table, range(actions)).all():
            raise CylinderError(f"Actions are from 0 to {actions - 1}, not {quoted(policy)}.")
        return problem, as_policy(table, problem.mdp)

    def _one_for_each_row(self, what: str, values: Any, size: int | None = None) -> Array:
        array = np.asarray(values, dtype=np.float64)
        if array.shape[:1] != (size or len(self),):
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

    def _shown(self, task: FiniteTask, rows: Any, part: int) -> Array:
        """The rows' observations, or their masks."""
        try:
            problem = observed(self._plain, task) if rows is None else self._plain
        except UnsolvableError as reason:
            raise CylinderError(f"{reason} Name the rows, to see them with no past.") from None
        observe = problem.observer(task)
        chosen = np.arange(problem.mdp.size) if rows is None else self._read_rows(rows)
        example = observe(np.zeros(1, np.int64))[part]
        require_room(f"Showing {chosen.size:,} rows", {"the result": chosen.size * example.nbytes})
        shown = by_blocks(lambda block: observe(chosen.ravel()[block])[part], chosen.size)
        return shown.reshape(chosen.shape + example.shape[1:])

    def _for_every_row(self, figure: Callable[[Array], Array]) -> Array:
        size = len(self) * figure(np.zeros(1, np.int64)).nbytes
        require_room(f"Valuing {len(self):,} rows", {"the result": size})
        with progress.bar("Valuing every state", len(self)) as advance:

            def counted(block: slice) -> Array:
                advance(block.stop - block.start)
                return np.array(figure(numbered(block, len(self))))

            return by_blocks(counted, len(self))


def _read_horizon(horizon: int | None) -> int | None:
    return None if horizon is None else whole_number("horizon", horizon, 1, MAX_MOVE_LIMIT)
