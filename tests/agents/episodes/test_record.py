from itertools import count
from pathlib import Path

import av
import gymnasium
import minari
import numpy as np
import pytest
from PIL import Image

from cylinder_agents import GroundTruth, evaluate, export, record, render, score
from cylinder_envs import CylinderError, read_episodes
from cylinder_envs.episodes.file import EpisodeWriter

pytestmark = pytest.mark.usefixtures("empty_folder")


def test_the_starts_are_those_of_an_env_with_that_seed(env_id):
    record(env_id, "random", "a.jsonl", episodes=3, seed=9)
    env = gymnasium.make(f"Cylinder/{env_id}")
    for number, episode in enumerate(read_episodes("a.jsonl")):
        env.reset(seed=None if number else 9)
        assert episode.trail.states[0] == env.unwrapped.state


def test_recording_and_evaluation_both_carry_masks_and_memory():
    class TakesTurns:
        def predict(
            self, rows, state=None, episode_start=None, deterministic=False, *, action_masks
        ):
            turn = np.where(episode_start, 0, state if state is not None else 0) + 1
            allowed = map(np.flatnonzero, action_masks)
            return [keys[t % len(keys)] for keys, t in zip(allowed, turn, strict=True)], turn

    record("LadderClassic-v0", TakesTurns(), "a.jsonl")
    (episode,) = read_episodes("a.jsonl")
    for turn, (state, key) in enumerate(
        zip(episode.trail.states, episode.trail.actions, strict=False), 1
    ):
        accepted = [0, *(tier for tier in (1, 2, 3, 4) if state.speeds[tier - 1])]
        assert key == accepted[turn % len(accepted)]
    assert evaluate("LadderClassic-v0", TakesTurns()).mean_moves == len(episode.trail.actions)


@pytest.mark.parametrize(("env", "agent"), [("Maze-v0", "optimal"), ("MazeRandom-v0", "explorer")])
def test_epsilon_runs_from_the_agents_play_to_random_play(env, agent):
    tallies = [record(env, agent, f"{e}.jsonl", episodes=60, epsilon=e) for e in (0, 0.2, 1)]
    assert tallies[0].mean_moves < tallies[1].mean_moves < 2 * tallies[0].mean_moves
    assert tallies[2].mean_moves == pytest.approx(
        evaluate(env, "random", episodes=60).mean_moves, abs=8
    )
    assert next(read_episodes("0.2.jsonl")).player == f"{agent}, epsilon 0.2"
    with pytest.raises(CylinderError, match="epsilon must be from 0 to 1"):
        record(env, agent, "bad.jsonl", epsilon=float("nan"))


@pytest.mark.parametrize("deterministic", [True, False])
def test_an_interrupted_recording_is_the_beginning_of_the_complete_one(deterministic):
    class Tires:
        def __init__(self, moves):
            self.moves_left, self.begun, self.in_play = moves, 0, 0

        def reseed(self, seed):
            self.random = np.random.default_rng(seed)

        def predict(self, seen, state=None, episode_start=None, deterministic=False):
            self.begun, self.in_play = self.begun + episode_start.sum(), len(seen)
            self.moves_left -= len(seen)
            if self.moves_left < 0:
                with pytest.raises(CylinderError, match="Another command is writing"):
                    record("MazeClassic-v0", "optimal", "cut.jsonl", overwrite=True)
                raise KeyboardInterrupt
            return self.random.integers(3, size=len(seen)), None

    settings = {"episodes": 900, "deterministic": deterministic}
    record("LadderTiny-v0", Tires(np.inf), "whole.jsonl", **settings)
    for tired in map(Tires, (40, 1500, 11_000)):
        Path("cut.jsonl").unlink(missing_ok=True)
        with pytest.raises(KeyboardInterrupt):
            record("LadderTiny-v0", tired, "cut.jsonl", **settings)
        kept = Path("cut.jsonl").read_text()
        assert Path("whole.jsonl").read_text().startswith(kept)
        if not deterministic:  # or it may have been asked again about episodes that are kept
            assert kept.count("\n") >= 0.94 * (tired.begun - tired.in_play)
        assert 0 < kept.count("\n") < 900


def test_an_interrupted_recording_of_random_play_does_not_flatter_it(monkeypatch):
    write = EpisodeWriter.write

    def write_until_full(writer, episode, written=count()):  # noqa: B008
        if next(written) == 150:
            raise CylinderError("No space left on device.")
        write(writer, episode)

    monkeypatch.setattr(EpisodeWriter, "write", write_until_full)
    with pytest.raises(CylinderError, match="No space"):
        record("LadderSmall-v0", "random", "a.jsonl", episodes=2000)
    kept, truth = score("a.jsonl"), evaluate("LadderSmall-v0", "random")
    assert (kept.episodes, round(truth.win_rate, 3)) == (150, 0.658)
    assert kept.win_rate_interval[0] < truth.win_rate < kept.win_rate_interval[1]
    assert kept.mean_moves_interval[0] < truth.mean_moves < kept.mean_moves_interval[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: render("a.jsonl", "a.png", moves=[0, 1]), "moves must be text"),
        (lambda: record("Maze-v0", "random", "b.jsonl", epsilon=None), "epsilon must be"),
        (lambda: record("Maze-v0", "random", None), "out must be one path"),
        (lambda: score(["a.jsonl"]), "file must be one path"),
        (lambda: render(["a.jsonl"]), "file must be one path"),
        (lambda: render("a.jsonl", versus=3), "versus must be one path"),
        (lambda: export("a.jsonl", 3), "out must be one path"),
        (lambda: GroundTruth("LadderTiny-v0").state_at(250), "row must be a whole number"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call, message):
    record("MazeClassic-v0", "optimal", "a.jsonl")
    with pytest.raises(CylinderError, match=message):
        call()


def test_an_episode_as_video_strip_and_text(cli):
    record("MazeClassic-v0", "optimal", "a.jsonl", start=47)
    for name in ("a.gif", "a.MP4", "a.png"):
        assert cli("render", "a.jsonl", "--out", name).code == 0
    with Image.open("a.gif") as gif, av.open("a.MP4") as video, Image.open("a.png") as strip:
        frames = list(video.decode(video=0))
        gif.seek(6)
        assert len(frames) / 25 == pytest.approx(2.5 + 5 * 0.4 + 2.5, abs=0.05)
        assert np.abs(np.array(frames[-1].to_image(), dtype=int) - gif.convert("RGB")).mean() < 3
        assert (round(strip.width / 436), round(strip.height / 302)) == (4, 2)
    replay = cli("render", "a.jsonl").out
    assert (replay.count(". Up"), "OUT IN 6 MOVES" in replay) == (6, True)


def test_an_npz_has_every_observation_and_the_exact_values(cli):
    record("Ladder-v0", "optimal", "a.jsonl", episodes=4, epsilon=0.3, speed_sum=3)
    assert cli("export", "a.jsonl", "--set", "observation=index").code == 0
    with np.load("a.npz") as data:
        lengths, rows, values = (
            data["episode_lengths"],
            data["observations"],
            data["optimal_action_values"],
        )
        assert data["actions"].tolist() == [
            a for e in read_episodes("a.jsonl") for a in e.trail.actions
        ]
        assert np.flatnonzero(data["terminations"]).tolist() == (lengths.cumsum() - 1).tolist()
    assert len(rows) == len(values) == lengths.sum() + 4
    in_play = np.delete(np.arange(len(rows)), (lengths + 1).cumsum() - 1)
    assert (
        values[in_play] == GroundTruth("Ladder-v0", speed_sum=3).action_values()[rows[in_play]]
    ).all()
    assert np.isnan(values).all(axis=1).sum() == 4
    assert "already exists" in cli("export", "a.jsonl").err


def test_maze_values_are_those_of_the_player_who_sees_only_the_screen(cli, tmp_path):
    for cell in range(45, 81):
        record("Maze-v0", "optimal", "one.jsonl", start=cell, overwrite=True, history=2)
        with (tmp_path / "all.jsonl").open("a") as file:
            file.write((tmp_path / "one.jsonl").read_text())
    assert cli("export", "all.jsonl", "--set", "observation=raw").code == 0
    with np.load("all.npz") as data:
        firsts = (data["episode_lengths"] + 1).cumsum() - data["episode_lengths"] - 1
        assert data["optimal_action_values"][firsts].max(axis=1).sum() == pytest.approx(-932)


@pytest.mark.parametrize("env", ["Ladder-v0", "MazeTreasure-v0", "MazeRandom-v0"])
def test_minari_loads_the_dataset_and_its_env_replays_it(cli, env):
    agent, options = ("random", {"speed_sum": 1}) if env == "Ladder-v0" else ("wall-follower", {})
    record(env, agent, "a.jsonl", episodes=3, **options)
    assert cli("export", "a.jsonl", "--minari", "mine/data-v0").code == 0
    dataset = minari.load_dataset("mine/data-v0")
    replay = dataset.recover_environment()
    assert dataset.total_episodes == 3
    for episode, facts in zip(dataset, dataset.storage.get_episode_metadata(range(3)), strict=True):
        first, _ = replay.reset(options=facts["options"])
        seen, rewards, wins, timeouts, _ = zip(*map(replay.step, episode.actions), strict=True)
        assert np.array_equal(episode.observations, [first, *seen])
        assert np.array_equal(
            [episode.rewards, episode.terminations, episode.truncations], [rewards, wins, timeouts]
        )
        assert np.isnan(episode.infos["optimal_action_values"][0]).all() == (env == "MazeRandom-v0")
    assert "already exists" in cli("export", "a.jsonl", "--minari", "mine/data-v0").err
    assert "A Minari id is like" in cli("export", "a.jsonl", "--minari", "../x").err


def test_a_dataset_holds_one_env_and_its_true_course(cli, data):
    sample = data / "episodes-format-1.jsonl"
    assert "episode 2 of" in cli("export", sample, "--out", "a.npz").err
    assert "'speed_sum'" in cli("export", sample, "--out", "a.npz", "--set", "speed_sum=4").err
    assert cli("export", sample, "--out", "a.npz", "--episodes", 1, "--json").json()["steps"] == 6
