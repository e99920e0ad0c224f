"""The faults that can be named, as plain data."""

from dataclasses import dataclass
from typing import Any, Literal

Source = Literal["last observation", "reset observation", "next episode"]


@dataclass(frozen=True)
class Target:
    """How a learner forms the target that it learns from. The defaults are the sound way."""

    reward_sign: int = 1
    discount: Literal["gamma", "squared", "none"] = "gamma"
    next_value: Literal["learned", "zero", "mean"] = "learned"
    after_ending: tuple[Source, ...] = ()
    """Whose value is added to the reward of a move that terminates."""
    after_timeout: tuple[Source, ...] = ("last observation",)
    """The same for a move that is truncated."""
    advantages_cross: bool = False
    """Whether the next episode's TD errors are added to the last move's, as in an uncut GAE."""
    learns_reset_step: bool = False
    heeds_next_mask: bool = True
    clears_memory: bool = True


@dataclass(frozen=True)
class Fault:
    name: str
    summary: str
    forms: tuple[dict[str, Any], ...]
    """The ways in which it is met, each as the fields of `Target` that it changes."""
    should_be: str
    seems_to_be: str
    matters: str
    look: str


_ALL = (
    Fault(
        "reward-sign",
        "It seeks the lowest return.",
        ({"reward_sign": -1},),
        should_be="reward + gamma * next_value",
        seems_to_be="-reward + gamma * next_value",
        matters="Always: training makes its play worse than chance.",
        look="The sign of the policy loss, which an optimiser minimises; an advantage written as "
        "value - return; argmin for argmax; a cost used as a reward.",
    ),
    Fault(
        "no-bootstrap",
        "No value passes from a state to the move before it.",
        ({"next_value": "zero"},),
        should_be="reward + gamma * next_value",
        seems_to_be="reward",
        matters="Wherever a reward comes later than the move that earns it.",
        look="Whether the target network is ever updated, and whether that update reaches the "
        "weights that the target uses; a done flag that is always set.",
    ),
    Fault(
        "timeout-as-ending",
        "It learns a time-out as if the task had ended.",
        ({"after_timeout": ()},),
        should_be="reward + gamma * next_value * (1 - terminated)",
        seems_to_be="reward + gamma * next_value * (1 - (terminated or truncated))",
        matters="Wherever episodes often reach a time limit that the observation does not show, "
        "as in Pendulum and MuJoCo. Values are then pulled towards zero, at random moves. It is "
        "harmless if episodes seldom time out.",
        look="`done = terminated or truncated`. That flag is right for resetting the env and for "
        "cutting a return, but a time-out must still add the value of its last observation. A "
        "learner with no critic, such as REINFORCE, has no such value to add.",
    ),
    Fault(
        "bootstrap-from-reset",
        "At a time-out it takes the value of the next episode's first observation.",
        ({"after_timeout": ("reset observation",)},),
        should_be="reward + gamma * value(last observation)",
        seems_to_be="reward + gamma * value(observation after the reset)",
        matters="Wherever episodes time out in states that are worth more or less than a start.",
        look="A vector env that resets in the same step returns the new episode's observation. "
        'The last one is in info: "final_obs", "final_observation" or "terminal_observation".',
    ),
    Fault(
        "bootstrap-through-ending",
        "It adds a next value to the move that ends the task.",
        ({"after_ending": ("last observation",)},),
        should_be="reward + gamma * next_value * (1 - terminated)",
        seems_to_be="reward + gamma * next_value",
        matters="Wherever the task can end. Winning and dying stop nothing, so values drift to "
        "whatever the network says of last observations.",
        look="A missing (1 - terminated); a flag that is stored or read one step off; "
        "`terminated` and `truncated` swapped.",
    ),
    Fault(
        "returns-cross-episodes",
        "What happens in one episode is credited to the episode before it.",
        (
            {"after_ending": ("next episode",)},
            {"after_ending": ("next episode",), "after_timeout": ("next episode",)},
            {
                "after_ending": ("next episode",),
                "after_timeout": ("last observation", "next episode"),
            },
            {"advantages_cross": True},
        ),
        should_be="reward + gamma * next_return * (1 - (terminated or truncated))",
        seems_to_be="reward + gamma * next_return, whichever episode that belongs to",
        matters="Most where episodes are short. An ending stops costing or earning anything, and "
        "the next episode's luck is noise in every return.",
        look="The backward loop of GAE or of n-step returns, which must be cut at both kinds of "
        "ending; flags that are one step off; a one-step target with no (1 - terminated) whose "
        "next observation is the one after the reset.",
    ),
    Fault(
        "reset-step-learned",
        "It learns the step that only resets the env as if it were a move.",
        ({"learns_reset_step": True},),
        should_be="no target for the step after an ending",
        seems_to_be="value(last observation) = 0 + gamma * value(next episode's start)",
        matters="Wherever an episode's last observation can also occur in the middle of one, as "
        "after every time-out. The shorter the episodes, the more of the data is false.",
        look="Since Gymnasium 1.0 a vector env by default resets in the step after an ending, and "
        "ignores that step's action. Leave that step out of the buffer and the loss, or ask for "
        "AutoresetMode.SAME_STEP.",
    ),
    Fault(
        "flat-critic",
        "Its targets give every next state the same value.",
        ({"next_value": "mean"},),
        should_be="reward + gamma * value(next observation)",
        seems_to_be="reward + gamma * (the mean value of the batch)",
        matters="Always for Q-learning. A policy gradient loses its baseline and its bootstraps, "
        "so it still learns short tasks, but slowly.",
        look="Shapes in the value loss and the target: (N, 1) with (N,) broadcasts to (N, N).",
    ),
    Fault(
        "discount-too-short",
        "It discounts more than its gamma says.",
        ({"discount": "squared"},),
        should_be="reward + gamma * next_value",
        seems_to_be="reward + gamma * gamma * next_value",
        matters="Wherever rewards come late. Applied twice, a discount halves the horizon.",
        look="A gamma in both the buffer and the target; gamma ** n for a step that is not n "
        "long; gamma and lambda swapped or multiplied.",
    ),
    Fault(
        "discount-too-long",
        "It discounts less than its gamma says.",
        ({"discount": "none"},),
        should_be="reward + gamma * next_value",
        seems_to_be="reward + next_value",
        matters="It gains nothing by being quick, and in a long task its values can grow without "
        "bound.",
        look="A gamma that is missing from the target, or a setting that never reaches it, so "
        "that a default such as 0.99 is used.",
    ),
    Fault(
        "mask-ignored",
        "It obeys the action mask when it plays, but not in its targets.",
        ({"heeds_next_mask": False},),
        should_be="reward + gamma * max(next values of the allowed actions)",
        seems_to_be="reward + gamma * max(next values of all actions)",
        matters="Wherever actions are masked. A masked action is never tried, so its value is "
        "never corrected, and any that is too high spreads.",
        look="Whether the buffer keeps the next observation's mask, and whether the max or the "
        "argmax in the target uses it.",
    ),
    Fault(
        "memory-crosses-episodes",
        "It remembers the last episode in the next.",
        ({"clears_memory": False},),
        should_be="memory = 0 at the first observation of each episode",
        seems_to_be="memory = whatever the last episode left",
        matters="It trains with memories that it will not have when it plays an episode afresh, "
        "so it can score less there than in training.",
        look="Where the recurrent state or the stack of frames is cleared: for each env, after "
        "both kinds of ending, and at the new episode's first observation and not a step earlier.",
    ),
)
FAULTS = {fault.name: fault for fault in _ALL}
