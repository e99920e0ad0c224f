"""Recordings as datasets for offline learning: NumPy's .npz, or Minari."""

import io
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.episodes.analysis import setting_of
from cylinder_agents.episodes.values import reference_scores, values_along
from cylinder_agents.solvers.dynamic_programming import read_discount
from cylinder_agents.support.extras import require_extra
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.sticky import PRESSED, SHOW_PRESSED, STICKY
from cylinder_envs.episodes.file import Episode, read_episodes
from cylinder_envs.registry import env_spec
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, whole_number
from cylinder_envs.support.files import legible, replacing, reporting, write_bytes
from cylinder_envs.support.locks import exclusive

NPZ_FORMAT = 1
MAX_NPZ_BYTES = 2 << 30

_BY_MOVE = ("actions", PRESSED, "rewards", "terminations", "truncations", "behaviour_probabilities")
_WITH_NEXT = ("observations", "action_mask", "true_values")
_INFOS = ("action_mask", "optimal_action_values", "true_values", "true_action_values")


@dataclass(frozen=True)
class Dataset:
    """A file's episodes that press a key, all checked, to be replayed through one env."""

    file: Path
    task: Task
    steps: int
    players: list[str]
    """Who played each episode."""
    gamma: float

    @classmethod
    def of(
        cls, file: Path, changes: Mapping[str, Any], count: int | None = None, gamma: float = 1.0
    ) -> "Dataset":
        """`changes` may say how the episodes are observed and rewarded, but not how they went."""
        count = None if count is None else whole_number("episodes", count, 1, sys.maxsize)
        gamma = read_discount(gamma)
        first, steps, players, limits = None, 0, [], set()
        for number, episode in _with_moves(file, count):
            if first is None:
                first = episode
                task = Task.holding(episode.env, episode.trail.game).presented(**changes)
            if setting_of(episode) != setting_of(first):
                raise CylinderError(
                    f"A dataset holds one env, but episode {number} of {file} has another id or "
                    "other options than the first."
                )
            steps += len(episode.trail.actions)
            players.append(sys.intern(legible(episode.player)))
            limits.add(episode.move_limit or task.move_limit)
        if first is None:
            raise CylinderError(f"{file} holds no episodes with moves to export.")
        return cls(file, replace(task, move_limit=max(limits)), steps, players, gamma)

    @property
    def episodes(self) -> int:
        return len(self.players)

    def make_env(self, **changes: Any) -> gymnasium.Env[Any, Any]:
        return gymnasium.make(
            env_spec(self.task.env), self.task.move_limit, **self.task.game.options | changes
        )

    def replay(self) -> Iterator[tuple[Any, dict[str, Array]]]:
        """Each episode's start and arrays. T actions have T + 1 observations, masks and values."""
        game, keys = self.task.game, self.task.game.sticky_keys
        # The recorded keys are pressed in an env whose own never stick.
        env = self.make_env(**{STICKY: 0, SHOW_PRESSED: keys.is_shown} if keys.chance else {})
        with progress.bar("Exporting", self.episodes) as advance:
            for _, episode in islice(_with_moves(self.file), self.episodes):
                trail = episode.trail
                start = game.write_start(trail.states[0])
                first, info = env.unwrapped.reset(options={"start": start})
                seen, rewards, wins, _, infos = zip(
                    *map(env.unwrapped.step, trail.pressed), strict=True
                )
                is_last = np.arange(len(wins)) == len(wins) - 1
                yield (
                    start,
                    {
                        "observations": np.array([first, *seen]),
                        "actions": np.array(trail.actions),
                        **({PRESSED: np.array(trail.pressed)} if keys.chance else {}),
                        "rewards": np.array(rewards),
                        "terminations": np.array(wins),
                        "truncations": is_last & (not trail.won),
                        "action_mask": np.array([each["action_mask"] for each in (info, *infos)]),
                        "behaviour_probabilities": np.array(
                            episode.probabilities or [np.nan] * len(wins)
                        ),
                        **values_along(trail, self.task, self.gamma),
                    },
                )
                advance(1)


def _with_moves(file: Path, count: int | None = None) -> Iterator[tuple[int, Episode]]:
    """The first `count` episodes, numbered, without games in which no reply could be read."""
    numbered = enumerate(islice(read_episodes(file), count), 1)
    return ((number, episode) for number, episode in numbered if episode.trail.actions)


def write_npz(dataset: Dataset, out: Path, flat: bool = False) -> None:
    """With `flat`, every array has one row for each transition."""
    task = dataset.task
    shown = np.asarray(task.observation.space.sample()).nbytes * (2 if flat else 1)
    size = (dataset.steps + dataset.episodes) * (shown + 18 * task.world.action_count + 42)
    size += dataset.episodes * 4 * max(map(len, dataset.players))
    if size > MAX_NPZ_BYTES:
        raise CylinderError(
            f"An .npz is built in memory and limited to {MAX_NPZ_BYTES >> 30} GiB, and this one "
            "would be larger. Use --episodes, --set observation=raw, or --minari."
        )
    with exclusive(out):
        parts = [_flat(arrays) if flat else arrays for _, arrays in dataset.replay()]
        joined: dict[str, Any] = {key: np.concatenate([p[key] for p in parts]) for key in parts[0]}
        joined["episode_lengths"] = [len(part["actions"]) for part in parts]
        joined["episode_players"] = dataset.players
        joined |= {"reward": task.reward.name, "gamma": dataset.gamma, "flat": flat}
        packed = io.BytesIO()
        np.savez_compressed(packed, format=NPZ_FORMAT, env=dataset.task.env, **joined)
        write_bytes(out, packed.getvalue())


def write_minari(dataset: Dataset, dataset_id: str) -> Path:
    """Write it where Minari keeps its datasets, whole or not at all, and return that folder."""
    require_extra("minari", "--minari")
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

    try:
        namespace, *_ = parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise CylinderError(
            f"A Minari id is like 'ladder/optimal-v0', not {dataset_id!r}."
        ) from None
    with reporting("write", "Minari's folder"):
        folder = Path(get_dataset_path(dataset_id))

    def buffer(start: Any, arrays: dict[str, Any]) -> Any:
        infos = {name: arrays.pop(name) for name in _INFOS}
        # Minari's infos have a row for each observation, and no action follows the last.
        infos["behaviour_probabilities"] = np.append(arrays.pop("behaviour_probabilities"), np.nan)
        if PRESSED in arrays:  # as the env's info has it: the key that led to each observation
            infos[PRESSED] = np.insert(arrays.pop(PRESSED), 0, NO_ACTION)
        # Minari cannot read back an info that it was given as a one-dimensional array.
        infos = {name: each.tolist() if each.ndim == 1 else each for name, each in infos.items()}
        return EpisodeBuffer(options={"start": start}, infos=infos, **arrays)

    with exclusive(folder):
        if folder.exists():
            raise CylinderError(f"The dataset {dataset_id} already exists, in {folder}.")
        env = dataset.make_env()
        with replacing(folder) as scratch:
            scratch.mkdir()
            data = scratch.absolute() / "data"  # Minari cannot measure a relative folder
            # Not HDF5, whose library crashes the process when the disk is full.
            storage = MinariStorage.new(
                data, env.observation_space, env.action_space, env.spec, "arrow"
            )
            storage.update_metadata(
                {
                    "dataset_id": dataset_id,
                    "minari_version": minari.__version__,
                    "algorithm_name": "; ".join(sorted(set(dataset.players))),
                    "gamma": dataset.gamma,
                    **reference_scores(dataset.task),
                }
            )
            # Minari would measure the whole folder after each episode, which takes quadratic time.
            measure, storage.get_size = storage.get_size, lambda: 0.0
            storage.update_episodes(buffer(start, arrays) for start, arrays in dataset.replay())
            storage.update_episode_metadata({"player": player} for player in dataset.players)
            storage.update_metadata({"dataset_size": measure()})
            if namespace and namespace not in list_local_namespaces():
                create_namespace(namespace)
    return folder


def _flat(arrays: dict[str, Array]) -> dict[str, Array]:
    before = {name: array if name in _BY_MOVE else array[:-1] for name, array in arrays.items()}
    return before | {f"next_{name}": arrays[name][1:] for name in _WITH_NEXT}
