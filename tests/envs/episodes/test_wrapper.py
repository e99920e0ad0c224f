import tracemalloc
from functools import partial

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

from cylinder_envs import CylinderError, RecordEpisodes, read_episodes


def recorded(path):
    return [(e.trail.states[0], e.trail.actions, e.outcome) for e in read_episodes(path)]


def test_a_users_loop_is_recorded_as_each_episode_ends(env_id, tmp_path):
    env = RecordEpisodes(gymnasium.make(f"Cylinder/{env_id}"), tmp_path / "mine.jsonl", "me")
    env.action_space.seed(0)
    played = []
    for seed in range(3):
        env.reset(seed=seed)
        start, actions, won, timed_out = env.unwrapped.state, [], False, False
        while not (won or timed_out):
            actions.append(env.action_space.sample())
            _, _, won, timed_out, _ = env.step(actions[-1])
        played.append((start, actions, "won" if won else "unfinished"))
        assert recorded(tmp_path / "mine.jsonl") == played


def test_episodes_that_are_left_or_edited_are_kept(tmp_path):
    with RecordEpisodes(gymnasium.make("Cylinder/Maze-v0"), tmp_path / "mine.jsonl") as env:
        env.reset(options={"start": 45})
        env.step(1)
        env.reset(options={"start": 46})
        env.reset(options={"start": 47})
        env.step(3)
        env.unwrapped.state = 7
        env.step(3)
        with pytest.raises(CylinderError, match="action must be"):
            env.step(9)
    found = [(start.cell, actions) for start, actions, _ in recorded(tmp_path / "mine.jsonl")]
    assert found == [(45, [1]), (47, [3]), (7, [3])]


def test_it_refuses_what_it_could_not_record_truly(tmp_path):
    with pytest.raises(CylinderError, match="needs a Cylinder env"):
        RecordEpisodes(gymnasium.make("CartPole-v1"), tmp_path / "a")
    maze = gymnasium.make("Cylinder/MazeClassic-v0")
    env = RecordEpisodes(
        gymnasium.wrappers.TransformAction(maze, lambda a: 3 - a, None), tmp_path / "a"
    )
    env.reset()
    with pytest.raises(CylinderError, match="changes the actions"):
        env.step(0)
    with pytest.raises(CylinderError, match="already exists"):
        RecordEpisodes(maze, tmp_path)


def test_nothing_is_kept_of_finished_episodes(tmp_path):
    env = RecordEpisodes(gymnasium.make("Cylinder/Maze-v0", max_episode_steps=2), tmp_path / "a")

    def play(episodes):
        for _ in range(episodes):
            env.reset(), env.step(0), env.step(1)

    play(100)
    tracemalloc.start()
    play(2000)
    kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*cylinder_envs*")])
    tracemalloc.stop()
    assert len(kept.traces) < 500


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_envs_of_a_batch_share_one_file(tmp_path, overwrite):
    wrap = partial(RecordEpisodes, path=tmp_path / "a", overwrite=overwrite)
    envs = gymnasium.make_vec(
        "Cylinder/MazeClassic-v0", 8, "sync", wrappers=[wrap], start_cells=[4]
    )
    envs.reset()
    envs.step([2] * 8)
    assert len(recorded(tmp_path / "a")) == 8


def win(env):
    env.reset(options={"start": 4})
    env.step(2)


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_env_made_from_its_spec_adds_to_the_recording(tmp_path, overwrite):
    env = RecordEpisodes(gymnasium.make("Cylinder/MazeClassic-v0"), tmp_path / "a", "me", overwrite)
    win(env)
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    win(again)
    assert again.spec == env.spec
    assert [(e.player, e.outcome) for e in read_episodes(tmp_path / "a")] == [("me", "won")] * 2


def test_it_does_not_append_to_half_a_line(tmp_path):
    (tmp_path / "a").write_text('{"format":')
    with pytest.raises(CylinderError, match="its last line has no end"):
        RecordEpisodes(gymnasium.make("Cylinder/Maze-v0"), tmp_path / "a", append=True)


def test_it_passes_gymnasiums_checker(tmp_path):
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(RecordEpisodes(gymnasium.make("Cylinder/Maze-v0"), tmp_path / "a"))


@pytest.mark.filterwarnings(r"ignore:`\w+` is set to None")
def test_minari_recovers_an_env_that_records(tmp_path, monkeypatch):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = RecordEpisodes(gymnasium.make("Cylinder/MazeClassic-v0"), tmp_path / "a")
    first, _ = env.reset(options={"start": 4})
    last, *_ = env.step(2)
    episode = EpisodeBuffer(
        observations=[first, last],
        actions=[2],
        rewards=[-1.0],
        terminations=[True],
        truncations=[False],
    )
    minari.create_dataset_from_buffers("mine-v0", [episode], env)
    win(minari.load_dataset("mine-v0").recover_environment())
    assert len(recorded(tmp_path / "a")) == 2
