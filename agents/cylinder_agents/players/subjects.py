"""Turns what a user hands to `diagnose` into an agent, its critic and their objective."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.diagnosis.critic import Critic, GreedyPolicy, LookaheadPolicy
from cylinder_agents.evaluation.diagnosis.subject import Objective, Subject
from cylinder_agents.players.function import FunctionPolicy
from cylinder_agents.players.loading import (
    AgentLike,
    find_agent,
    is_from_sb3,
    is_network,
    load_agent,
    users_agent,
)
from cylinder_agents.solvers.dynamic_programming import read_discount
from cylinder_agents.solvers.posing import require_reward_by_state
from cylinder_agents.tables.envs import Env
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
    keyword, function = ("v", v) if q is None else ("q", q)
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
    valuer = player if function is None else _valuer(env, function, keyword, player, trust, options)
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
    task = task.paying(objective.get("reward", reward or task.reward_name))
    if reward and not (critic and reward == task.reward_name):  # then it is for the play alone
        require_reward_by_state(task.paying(reward))
    gamma = None if gamma is None else read_discount(gamma)
    discount = read_discount(objective.get("gamma", 1 if gamma is None else gamma))
    critic = critic and replace(critic, task=task)
    if player is None:
        assert critic
        if q is None:
            player = Agent(
                valuer.name, LookaheadPolicy(critic, discount), task.seen_raw(reveal=True), task
            )
        else:
            player = Agent(valuer.name, GreedyPolicy(critic), task)

    actor = next((each for each in (agent, logits, q) if each is not None), None)
    source = os.fspath(actor) if isinstance(actor, str | os.PathLike) else None
    keywords = {**options, "trust": True} if trust else options
    subject = Subject(player, critic, Objective(task, discount), reward, gamma, source, keywords)
    if logits is None or not isinstance(player.policy, FunctionPolicy):
        return subject
    network = player.policy.network
    shown = {"observation": "index"} if network.is_table else {}
    return replace(subject, sampler=(network.as_distribution(), shown))


def _actor(env: Env, logits: Function, options: dict[str, Any]) -> Agent[Any]:
    name, found = find_agent(logits)
    if not is_network(found):
        raise CylinderError(
            f"The logits must be a function, a module or a table. If {quoted(name)} is a whole "
            "agent, give it as that."
        )
    return users_agent(name, found, env, options, "logits")


def _valuer(
    env: Env,
    function: Function,
    keyword: str,
    player: Agent[Any] | None,
    trust: bool,
    options: dict[str, Any],
) -> Agent[Any]:
    """What was given as `q` or `v`, loaded as an agent so that it is shown what it expects."""
    shown = options if player is None else player.asked_task.options if isinstance(env, str) else {}
    name, found = find_agent(function)
    owner: Any = getattr(found, "__self__", None)
    if is_from_sb3(owner) and getattr(found, "__name__", "") == "predict_values":
        function = found = owner  # which must be shown its observations as it was in training
    if player and hasattr(player.policy, "part") and (own := player.policy.part(found)):
        return replace(player, policy=own)
    if is_network(found):
        return users_agent(name, found, env, shown, keyword)
    if not (is_from_sb3(found) or isinstance(found, str | os.PathLike)):
        return load_agent(env, function, **shown)
    trained = load_agent(env, function, trust=trust, **options)  # it brings its own game
    if player and trained.task.world_options != player.task.world_options:
        raise CylinderError(
            f"The values of {quoted(trained.name)} are of another game than {quoted(player.name)} "
            "plays. Give the options of the one that you mean."
        )
    return trained


def _critic_of(valuer: Agent[Any], gives_action_values: bool) -> Critic:
    if own := Critic.of(valuer):
        return replace(own, gives_action_values=gives_action_values)
    if not isinstance(valuer.policy, FunctionPolicy):
        raise CylinderError(
            f"{quoted(valuer.name)} gives actions and has no estimates, so it cannot be q or v."
        )
    network = valuer.policy.network
    return Critic(
        valuer.task, lambda seen, masks, *_: (network(seen, masks), None), gives_action_values
    )
