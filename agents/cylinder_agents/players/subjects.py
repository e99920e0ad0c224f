"""Turns what a user hands to `diagnose` into an agent, its critic and their objective."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import Array, FiniteTask
from cylinder_agents.evaluation.diagnosis.critic import Critic, GreedyPolicy, LookaheadPolicy
from cylinder_agents.evaluation.diagnosis.diagnose import Subject
from cylinder_agents.players.function import FunctionPolicy, SoftmaxPolicy
from cylinder_agents.players.loading import AgentLike, find_agent, is_from_sb3, load_agent
from cylinder_agents.solvers.dynamic_programming import read_discount
from cylinder_agents.solvers.posing import require_reward_by_state
from cylinder_agents.tables.envs import Env, task_of
from cylinder_envs.support.errors import CylinderError, quoted

Function = Callable[..., Any] | Array | str


def load_subject(
    env: Env,
    agent: AgentLike | None,
    logits: Function | None,
    q: Function | None,
    v: Function | None,
    gamma: float | None,
    reward: str | None,
    trust: bool,
    options: dict[str, Any],
) -> Subject:
    function = v if q is None else q
    actors, critics = (sum(x is not None for x in pair) for pair in ((agent, logits), (q, v)))
    if max(actors, critics) != 1:
        raise CylinderError(
            "Give an agent, or one function from observations to action values (q) or to values "
            "(v), or an agent and such a function. Give an agent or its logits, not both."
        )
    player = None if agent is None else load_agent(env, agent, trust=trust, **options)
    if logits is not None:
        player = _actor(env, logits, options)
    if player and player.inexact:
        raise CylinderError(
            f"{player.inexact} A diagnosis needs more than that. If the wrapper changes "
            "neither observations nor actions, pass model.policy with gamma=."
        )
    valuer = player if function is None else _valuer(env, function, player, trust, options)
    assert valuer
    if reward and hasattr(valuer.policy, "having_learned"):
        valuer = replace(valuer, policy=valuer.policy.having_learned(reward))
    critic = Critic.of(valuer) if function is None else _critic_of(valuer, q is not None)
    objective = getattr(valuer.policy, "objective", {})
    if critic and gamma is None and "gamma" not in objective:
        raise CylinderError(
            f"The discount that {quoted(valuer.name)} learned its values with is not known. Give "
            "it with --gamma (gamma= in Python)."
        )

    task = critic.task if critic else valuer.asked_task
    task = task.paying(reward or objective.get("reward", task.reward_name))
    # Without an optimum, only the reward that it learned is still worth a look.
    if task.reward_name != objective.get("reward"):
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

    held_to = {"gamma": discount, "reward": task.reward_name}
    notes = [
        f"It learned its estimates with {name} = {quoted(value)}, so they are not of these values."
        for name, value in objective.items()
        if critic and value != held_to.get(name, value)
    ]
    return Subject(player, critic, task, discount, tuple(notes))


def _actor(env: Env, logits: Function, options: dict[str, Any]) -> Agent[Any]:
    actor = _valuer(env, logits, None, False, options)
    if not isinstance(actor.policy, FunctionPolicy):
        raise CylinderError(
            f"{quoted(actor.name)} is a whole agent. Give it as that, not as logits."
        )
    return replace(actor, policy=SoftmaxPolicy(actor.policy, actor.task))


def _valuer(
    env: Env, function: Function, player: Agent[Any] | None, trust: bool, options: dict[str, Any]
) -> Agent[Any]:
    """What was given as `q` or `v`, loaded as an agent so that it is shown what it expects."""
    shown = player.asked_task.options if player and isinstance(env, str) else options
    if isinstance(function, np.ndarray):
        task = (
            task_of(env, {**shown, "observation": "index"})
            if isinstance(env, str)
            else env.indexed()
        )
        return Agent("the table", FunctionPolicy(_looking_up(function, task), task), task)
    _, found = find_agent(function)
    if player and hasattr(player.policy, "part") and (own := player.policy.part(found)):
        return replace(player, policy=own)
    if not (is_from_sb3(found) or isinstance(found, str | os.PathLike)):
        return load_agent(env, function, **shown)
    trained = load_agent(env, function, trust=trust, **options)  # it brings its own game
    if player and trained.task.world_options != player.task.world_options:
        raise CylinderError(
            f"The values of {quoted(trained.name)} are of another game than {quoted(player.name)} "
            "plays. Give the options of the one that you mean."
        )
    return trained


def _looking_up(table: Array, task: FiniteTask) -> Callable[[Array], Array]:
    indices = spaces.flatdim(task.observation_space)
    if table.shape[:1] != (indices,):
        raise CylinderError(
            f"A table must have a row for each of the {indices:,} index observations of "
            f"{task.env} with these options, not the shape {table.shape}."
        )
    return lambda observation: np.asarray(table[observation])


def _critic_of(valuer: Agent[Any], gives_action_values: bool) -> Critic:
    if own := Critic.of(valuer):
        return replace(own, gives_action_values=gives_action_values)
    if not isinstance(valuer.policy, FunctionPolicy):
        raise CylinderError(
            f"{quoted(valuer.name)} gives actions and has no estimates, so it cannot be q or v."
        )

    def estimates(observation: Any, masks: Any, state: Any, begins: Any) -> tuple[Any, Any]:
        return valuer.predict(observation, state, begins, True, masks)

    return Critic(valuer.task, estimates, gives_action_values)
