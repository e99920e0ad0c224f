"""The Python twins of the commands. Further keywords are the env's options, or `load_agent`'s."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cylinder_agents.core.task import Task, with_start
from cylinder_agents.episodes.record import Tally, record_episodes
from cylinder_agents.players.loading import AgentLike, load_agent
from cylinder_agents.support.extras import require_extra
from cylinder_agents.tables.envs import EnvLike, read_env
from cylinder_envs.registry import short_id
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number
from cylinder_envs.support.files import PathLike, refuse_to_overwrite

if TYPE_CHECKING:
    from cylinder_agents.episodes.review import Review
    from cylinder_agents.evaluation.comparison import Comparison
    from cylinder_agents.evaluation.diagnosis.result import Diagnosis
    from cylinder_agents.evaluation.summary import Evaluation
    from cylinder_agents.learning.sb3.vec_env import CylinderVecEnv
    from cylinder_agents.players.subjects import Function


@progress.bar("Scoring")
def evaluate(
    env: EnvLike,
    agent: AgentLike,
    *,
    deterministic: bool = True,
    episodes: int | None = None,
    seed: int = 0,
    trust: bool = False,
    **options: Any,
) -> "Evaluation":
    """Score an agent against perfect play: exactly if possible, or else over `episodes`.

    With `episodes`, a policy is asked about at most three observations for each move that is
    scored. It plays in batches if its `state` is made of arrays, tensors or lists with one entry
    for each episode, in any tuples and dicts, and otherwise one episode at a time. Finished
    episodes are dropped from a batch, except while `state` has two axes as long as the batch.
    """
    from cylinder_agents.evaluation.evaluate import evaluate_agent

    player = load_agent(env, agent, trust=trust, **options)
    return evaluate_agent(player, deterministic, episodes, seed)


@progress.bar("Scoring both agents")
def compare(
    env: EnvLike,
    a: AgentLike,
    b: AgentLike,
    *,
    deterministic: bool = True,
    episodes: int | None = None,
    seed: int = 0,
    trust: bool = False,
    **options: Any,
) -> "Comparison":
    """Score two agents on the same starts, and give `a`'s figures minus `b`'s."""
    from cylinder_agents.evaluation.comparison import compare_agents

    known, options = read_env(env, options)
    first, second = (load_agent(known, agent, trust=trust, **options) for agent in (a, b))
    return compare_agents(first, second, deterministic, episodes, seed)


@progress.bar("Diagnosing")
def diagnose(
    env: EnvLike,
    agent: AgentLike | None = None,
    *,
    logits: "Function | None" = None,
    q: "Function | None" = None,
    v: "Function | None" = None,
    gamma: float | None = None,
    reward: str | None = None,
    deterministic: bool = True,
    episodes: int | None = None,
    seed: int = 0,
    trust: bool = False,
    **options: Any,
) -> "Diagnosis":
    """Say whether an agent's policy or its critic is at fault, what that costs, and what to try.

    `logits`, `q` and `v` are functions of a batch of observations, or tables. `logits` stands in
    for the agent, which then samples by their softmax. `q` gives action values, and `v` values.
    With neither agent nor logits, play is greedy by those. Play is judged by `gamma` and
    `reward`, which default to the agent's own. A critic that does not know its own is held to them
    too, and needs `gamma`. `episodes` asks for a quick sample, which `seed` fixes.
    """
    from cylinder_agents.evaluation.diagnosis.diagnose import diagnose_subject
    from cylinder_agents.players.subjects import load_subject

    known, options = read_env(env, options)
    subject = load_subject(known, agent, logits, q, v, gamma, reward, trust, options)
    return diagnose_subject(subject, deterministic, episodes, seed)


def record(
    env: str,
    agent: AgentLike,
    out: PathLike,
    *,
    episodes: int = 1,
    seed: int = 0,
    start: Any = None,
    deterministic: bool = True,
    epsilon: float = 0.0,
    overwrite: bool = False,
    trust: bool = False,
    **options: Any,
) -> Tally:
    """Write episodes to a file. With probability `epsilon`, a random key replaces the agent's."""
    player = load_agent(short_id(env), agent, trust=trust, **with_start(env, options, start))
    return record_episodes(
        player, _path("out", out), episodes, seed, start, deterministic, epsilon, overwrite
    )


@progress.bar("Scoring the recording")
def score(
    file: PathLike,
    *,
    part: int | None = None,
    episodes: int | None = None,
    max_episode_steps: int | None = None,
) -> "Evaluation":
    """Score a recording, or its first `episodes`. A `part` is one player's episodes of one game."""
    from cylinder_agents.episodes.score import score_recording

    return score_recording(_path("file", file), part, episodes, max_episode_steps)


def render(
    file: PathLike,
    out: PathLike | None = None,
    *,
    episode: int = 1,
    versus: PathLike | None = None,
    moves: str | None = None,
) -> "Review | Path":
    """Draw a recording as `out`'s suffix asks. With no `out`, give a review for a notebook."""
    from cylinder_agents.episodes.showing import Request

    target = None if out is None else _path("out", out)
    rival = None if versus is None else _path("versus", versus)
    return Request(_path("file", file), target, episode, rival, moves).fulfil()


class Exported(NamedTuple):
    out: Path
    episodes: int
    steps: int


@progress.bar("Exporting")
def export(
    file: PathLike,
    out: PathLike | None = None,
    *,
    minari: str | None = None,
    episodes: int | None = None,
    flat: bool = False,
    gamma: float = 1.0,
    overwrite: bool = False,
    **options: Any,
) -> Exported:
    """Turn a recording into an .npz, by default beside it, or into the Minari dataset of an id.

    In Minari, each episode's metadata has its `player`, and its start in `options`. The infos have
    the masks, the values, the probabilities with a last NaN, and `pressed` with a first -1.
    Unreadable replies, and games with no move, are left out. A failed export leaves nothing behind.
    """
    from cylinder_agents.episodes.export import Dataset, write_minari, write_npz

    if out and minari:
        raise CylinderError("Give --out or --minari, not both: Minari has a folder of its own.")
    if flat and minari:
        raise CylinderError("--flat is for an .npz: Minari has a layout of its own.")
    dataset = Dataset.of(_path("file", file), options, episodes, gamma)
    if minari:
        return Exported(write_minari(dataset, minari), dataset.episodes, dataset.steps)
    path = _path("out", out) if out else Path(file).with_suffix(".npz")
    one_of("output type", path.suffix.lower(), [".npz"])
    if not overwrite:
        refuse_to_overwrite(path)
    write_npz(dataset, path, flat)
    return Exported(path, dataset.episodes, dataset.steps)


def play(
    env: str,
    *,
    start: Any = None,
    seed: int | None = None,
    record: PathLike | None = None,
    name: str = "human",
    overwrite: bool = False,
    **options: Any,
) -> Any:
    """Buttons to play with in a notebook's cell, with undo and hints. `record` gains each game."""
    require_extra("notebook", "Playing in a notebook")
    from cylinder_agents.episodes.human_play import HumanGame
    from cylinder_agents.episodes.logbook import Logbook
    from cylinder_agents.episodes.widget import Console

    logbook = None if record is None else Logbook(_path("record", record), overwrite)
    return Console(HumanGame.deals(env, options, start, seed), str(name), logbook).widget


def train(
    config: PathLike,
    out: PathLike,
    *,
    seed: int | None = None,
    steps: int | None = None,
    resume: bool = False,
) -> Path:
    """Train a config, given by path or by a shipped name, and return its run folder.

    Python's, NumPy's and torch's global random generators are left as they were.
    """
    from cylinder_agents.learning.config import load_config
    from cylinder_agents.learning.run import Run

    settings, out = load_config(config), _path("out", out)
    if resume and Run.is_at(out):  # what was chosen at the start need not be said again
        began = Run.open(out).config
        settings = settings.changed(seed=began.seed, steps=began.steps)
    settings = settings.changed(seed=seed, steps=steps)
    require_extra("train", "Training")
    with progress.bar("Loading torch"):
        from cylinder_agents.learning.training import train_run

    return train_run(settings, out, resume).folder


@progress.bar("Making the envs")
def make_vec_env(
    env: str,
    n_envs: int,
    *,
    seed: int | None = None,
    render_mode: str | None = None,
    **options: Any,
) -> "CylinderVecEnv":
    """A batch of envs on the compiled path, for any SB3 algorithm.

    It equals `DummyVecEnv` step for step. Wrap it in `VecMonitor` for SB3's episode statistics.
    """
    require_extra("train", "An SB3 VecEnv")
    from cylinder_agents.learning.sb3.vec_env import CylinderVecEnv

    envs = CylinderVecEnv(Task.of(env, options), n_envs, render_mode)
    if seed is not None:
        envs.seed(whole_number("seed", seed, 0))
    return envs


def _path(what: str, given: PathLike) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise CylinderError(f"{what} must be one path, not {quoted(given)}.")
    return Path(given)
