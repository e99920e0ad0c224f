"""Turns what a user hands to `diagnose` into an agent, its critic and their objective."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import Array, Task
from cylinder_agents.evaluation.diagnosis.critic import Critic, GreedyPolicy, LookaheadPolicy
from cylinder_agents.evaluation.diagnosis.diagnose import Subject
from cylinder_agents.players.loading import AgentLike, load_agent
from cylinder_agents.solvers.optimum import read_discount, require_reward_by_state
from cylinder_envs.support.errors import CylinderError, quoted

Function = Callable[..., Any] | Array | str


def load_subject(
    env: str,
    agent: AgentLike | None,
    q: Function | None,
    v: Function | None,
    gamma: float | None,
    reward: str | None,
    trust: bool,
    options: dict[str, Any],
) -> Subject:
    function = v if q is None else q
    if (q is not None and v is not None) or (agent is None and function is None):
        raise CylinderError(
            "Give an agent, or one function from observations to action values (q) or to values "
            "(v), or an agent and such a function."
        )
    player = None if agent is None else load_agent(env, agent, trust=trust, **options)
    critic = Critic.of(player) if player else None
    objective = getattr(player.policy, "objective", {}) if player and function is None else {}
    if function is not None:
        shown = options if player is None else replace(player, task=_as_asked(player)).options
        if isinstance(function, np.ndarray):
            shown = {**shown, "observation": "index"}
            function = _looking_up(function, Task.of(env, shown))
        valuer = load_agent(env, function, **shown)  # its "actions" are the values
        critic = _critic_of(valuer, gives_action_values=q is not None)

    task = critic.task if critic else _as_asked(player)
    task = task.presented(reward=reward or objective.get("reward", task.reward.name))
    # Without an optimum, only the reward that it learned is still worth a look.
    if task.reward.name != objective.get("reward"):
        require_reward_by_state(task)
    discount = read_discount(objective.get("gamma", 1) if gamma is None else gamma)
    critic = critic and replace(critic, task=task)
    if player is None:
        assert critic
        if q is None:
            player = Agent(
                valuer.name, LookaheadPolicy(critic, discount), task.seen_raw(reveal=True), task
            )
        else:
            player = Agent(valuer.name, GreedyPolicy(critic), task)

    held_to = {"gamma": discount, "reward": task.reward.name}
    notes = [player.caveat] if player.caveat else []
    notes += [
        f"It learned its estimates with {name} = {quoted(value)}, so they are not of these values."
        for name, value in objective.items()
        if critic and value != held_to.get(name, value)
    ]
    if critic:
        notes += [
            f"The {name} that it learned with is not known. It is taken as {quoted(held_to[name])}."
            for name, given in (("gamma", gamma), ("reward", reward))
            if given is None and name not in objective
        ]
    return Subject(player, critic, task, discount, tuple(notes))


def _as_asked(player: Agent | None) -> Task:
    assert player
    return player.asked or player.task


def _looking_up(table: Array, task: Task) -> Callable[[Array], Array]:
    indices = spaces.flatdim(task.observation.space)
    if table.shape[:1] != (indices,):
        raise CylinderError(
            f"A table must have a row for each of the {indices:,} index observations of "
            f"{task.env} with these options, not the shape {table.shape}."
        )

    def the_table(observation: Array) -> Array:
        return np.asarray(table[observation])

    return the_table


def _critic_of(valuer: Agent, gives_action_values: bool) -> Critic:
    def estimates(observation: Any, masks: Any, state: Any, begins: Any) -> tuple[Any, Any]:
        return valuer.predict(observation, state, begins, True, masks)

    return Critic(valuer.task, estimates, gives_action_values)
