"""The algorithms that a config may name. Classes are given as text, so that no torch is loaded."""

from typing import NamedTuple


class Algorithm(NamedTuple):
    learner: str
    """Its `Learner`, as module:name within this package."""
    samples: bool
    """Whether it learns a stochastic policy, and not only a best action."""
    sb3_class: str = ""
    sb3_policy: str = "Policy"
    """SB3's name for it, after the "Mlp" or "Cnn" that the observation decides."""


_SB3 = "sb3.learner:SB3Learner"

ALGORITHMS = {
    "PPO": Algorithm(_SB3, samples=True, sb3_class="stable_baselines3:PPO"),
    "A2C": Algorithm(_SB3, samples=True, sb3_class="stable_baselines3:A2C"),
    "DQN": Algorithm(_SB3, samples=False, sb3_class="stable_baselines3:DQN"),
    "MaskablePPO": Algorithm(_SB3, samples=True, sb3_class="sb3_contrib:MaskablePPO"),
    "RecurrentPPO": Algorithm(
        _SB3, samples=True, sb3_class="sb3_contrib:RecurrentPPO", sb3_policy="LstmPolicy"
    ),
    "PQN": Algorithm("pqn:PQNLearner", samples=False),
    "GruPPO": Algorithm("gru_ppo:GruPPOLearner", samples=True),
    "QLearning": Algorithm("q_table:QLearner", samples=False),
    "ValueLearning": Algorithm("value.learner:ValueLearner", samples=False),
}
