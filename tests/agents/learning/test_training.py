import json
import pickle
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from types import ModuleType

import gymnasium
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from sb3_contrib import QRDQN
from stable_baselines3 import DQN, PPO

from cylinder_agents import evaluate, load_agent, make_vec_env, train
from cylinder_agents.learning.config import load_config
from cylinder_agents.learning.learner import learner_class
from cylinder_agents.learning.run import Run
from cylinder_agents.learning.sb3.learner import SB3Learner
from cylinder_agents.learning.training import check
from cylinder_agents.support.shipped import shipped
from cylinder_envs import CylinderError
from cylinder_envs.support import memory
from processes import HEEDS_CTRL_C, stop

SMALL = {
    "A2C": "n_steps = 8",
    "DQN": "buffer_size = 2000\nlearning_starts = 64\ntrain_freq = 2",
    "MaskablePPO": "n_steps = 16\nn_epochs = 1\npolicy_kwargs = { optimizer_class = 'Muon' }",
    "RecurrentPPO": "n_steps = 16\nn_epochs = 1\npolicy_kwargs = { lstm_hidden_size = 8 }",
}


def same_weights(one, other):
    one, other = (load_file(folder / "latest.safetensors") for folder in (one, other))
    return all(np.array_equal(one[name], other[name]) for name in one.keys() | other.keys())


@pytest.mark.heavy
def test_a_short_seeded_run_clearly_beats_random(tmp_path):
    run = train("maze-ppo", tmp_path / "run", seed=1, steps=300_000)
    trained, chance = evaluate("Maze-v0", run), evaluate("Maze-v0", "random")
    assert trained.win_rate > 0.9 > 0.05 > chance.win_rate
    assert trained.mean_moves < chance.mean_moves / 3
    assert trained.mean_moves == min(row.mean_moves for row in Run.open(run).metrics())


@pytest.mark.parametrize("name", shipped())
def test_shipped_configs_are_valid(name):
    config = load_config(name)
    check(config)
    assert config.name == name


def test_the_same_seed_gives_the_same_run(tiny_config, tmp_path):
    one, same, other = (train(tiny_config(), tmp_path / f"{n}", seed=n // 2) for n in range(3))
    assert same_weights(one, same)
    assert not same_weights(one, other)


@pytest.mark.parametrize("rate", ["1e-3", "1e30"], ids=["finished", "diverged"])
def test_training_leaves_the_global_generators_as_it_found_them(tiny_config, tmp_path, rate):
    def draws_after(work):
        random.seed(5), np.random.seed(5), torch.manual_seed(5)  # noqa: NPY002
        with suppress(CylinderError):
            work()
        return random.random(), np.random.random(), torch.rand(1).item()  # noqa: NPY002

    settings = f"n_steps = 16\nlearning_rate = {rate}\npolicy_kwargs.activation_fn = 'ReLU'"
    config = tiny_config(hyperparameters=settings, steps=512)
    assert draws_after(lambda: train(config, tmp_path)) == draws_after(lambda: None)
    assert (Run.open(tmp_path).metrics()[-1].steps == 512) == (rate == "1e-3")


def test_a_missing_gpu_is_refused_and_a_run_may_move_to_another_device(
    cli, tiny_config, tmp_path, monkeypatch
):
    def on(device):
        search = "[search]\ngamma = { low = 0.5, high = 0.9 }"
        return tiny_config(search, f"n_steps = 16\nn_epochs = 1\ndevice = '{device}'", steps=256)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for command in ("train", "tune"):
        assert "torch finds no GPU" in cli(command, on("cuda"), "--out", tmp_path / "run").err
    assert list(tmp_path.iterdir()) == []
    Run.create(tmp_path, load_config(on("cuda")))
    assert Run.open(train(on("auto"), tmp_path, resume=True)).metrics()[-1].steps == 256
    assert evaluate("MazeClassic-v0", tmp_path).exact


def test_a_resumed_dqn_fills_its_buffer_before_it_learns(tiny_config, tmp_path, monkeypatch):
    settings = "buffer_size = 2000\nlearning_starts = 160\ntrain_freq = 2"
    config, updates, update = tiny_config('algorithm = "DQN"', settings), [], DQN.train

    def watch(model, **arguments):
        updates.append((model.num_timesteps, model.replay_buffer.size() * 16))
        if len(updates) == 13:
            raise KeyboardInterrupt
        update(model, **arguments)

    monkeypatch.setattr(DQN, "train", watch)
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path)
    train(config, tmp_path, resume=True)
    assert updates[0] == (192, 192)
    assert updates[13:] == [(512 + held, held) for held in range(192, 513, 32)]


@pytest.mark.parametrize(("speed_sum", "gib"), [(1, 2), (8, 64)])
def test_one_hot_inputs_that_cannot_fit_are_refused(tmp_path, monkeypatch, speed_sum, gib):
    """At sum 1 this config was measured to take 2.1 GiB, most of it to score a checkpoint."""
    (tmp_path / "index.toml").write_text(
        'env = "Ladder-v0"\nsteps = 4\nn_envs = 2\n'
        "hyperparameters = { n_steps = 2, batch_size = 4 }\n"
        f'options = {{ observation = "index", speed_sum = {speed_sum} }}'
    )
    config = load_config(tmp_path / "index.toml")
    monkeypatch.setattr(memory, "machine_memory", lambda: gib << 30)
    with pytest.raises(CylinderError, match="mostly for one-hot inputs"):
        check(config)
    monkeypatch.setattr(memory, "machine_memory", lambda: 3 * gib << 29)
    if speed_sum == 1:
        check(config)


@pytest.mark.parametrize("algorithm", ["PPO", "QLearning", "ValueLearning"])
def test_a_learner_goes_on_from_the_saved_weights_and_optimiser(data, algorithm):
    run = Run.open(data / "release-1" / "runs" / algorithm)
    saved, metrics = run.load("latest.safetensors")
    restored = learner_class(run.config)(run.config, metrics.steps, saved).arrays()
    assert restored.keys() == saved.keys()
    assert all(np.array_equal(restored[name], saved[name]) for name in saved)


def test_near_seeds_share_no_env_stream(tiny_config):
    def first_states(seed):
        config = load_config(tiny_config()).changed(env="Ladder-v0", seed=seed)
        envs = SB3Learner(config, 0, None).model.env
        envs.reset()
        return set(envs.get_attr("state"))

    assert not first_states(0) & first_states(1)


@pytest.mark.parametrize(
    "algorithm",
    [pytest.param(name, marks=[pytest.mark.heavy] * ("Recurrent" in name)) for name in SMALL],
)
def test_each_algorithm_trains_resumes_and_loads(tiny_config, tmp_path, monkeypatch, algorithm):
    config = tiny_config(f'algorithm = "{algorithm}"', f"{SMALL[algorithm]}\ngamma = 0.7")
    save = Run.save

    def stop_halfway(run, weights, arrays, metrics, *earlier):
        if metrics.steps > 600:
            raise KeyboardInterrupt
        save(run, weights, arrays, metrics, *earlier)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "save", stop_halfway)
        with pytest.raises(KeyboardInterrupt):
            train(config, tmp_path)
    rows = Run.open(train(config, tmp_path, resume=True)).metrics()
    assert [row.steps for row in rows] == [0, 256, 512, 768, 1024]
    latest = evaluate("MazeClassic-v0", tmp_path / "latest.safetensors")
    assert (latest.exact, latest.mean_moves) == (True, rows[-1].mean_moves)
    one, same = (evaluate("Maze-v0", tmp_path, deterministic=False, episodes=36) for _ in range(2))
    assert one == same
    if algorithm == "MaskablePPO":  # it is given the masks, and so never walks into a wall
        policy = load_agent("Maze-v0", tmp_path).policy
        masks = np.tile([False, True, False, False], (50, 1))
        assert set(policy.predict(np.ones((50, 31), "f4"), action_masks=masks)[0]) == {1}


@pytest.mark.parametrize("how", ["Ctrl-C", "kill"])
def test_a_stopped_run_goes_on_to_its_budget(tiny_config, tmp_path, how):
    settings = (
        "n_steps = 16\nbatch_size = 256\nn_epochs = 1\nlearning_rate = { start = 1e-3, end = 0 }"
    )
    config = tiny_config(hyperparameters=settings)
    command = [sys.executable, "-m", "cylinder_agents.cli", "train", config, "--out", tmp_path]
    with subprocess.Popen(
        [*command, "--steps", "20480", "--seed", "7"],
        stderr=subprocess.PIPE,
        **HEEDS_CTRL_C,
    ) as process:
        while not (Run.is_at(tmp_path) and len(Run.open(tmp_path).metrics()) > 2):
            assert process.poll() is None
            time.sleep(0.01)
        stop(process, how)
        assert b"Traceback" not in process.stderr.read()
    before = Run.open(tmp_path).metrics()
    assert before[-1].steps < 20480

    run = Run.open(train(config, tmp_path, resume=True))
    assert [row.steps for row in run.metrics()] == [0, 5120, 10240, 15360, 20480]
    assert (run.metrics()[:2], run.config.seed) == (before[:2], 7)
    assert run.load("latest.safetensors")[0]["optimiser.0.step"] == 20480 / 256

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    rates = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("train/learning_rate")
    assert {e.step: e.value for e in rates}[15360] == pytest.approx(1e-3 / 4)


def test_a_run_describes_itself_and_carries_its_maze(tiny_config, data, tmp_path):
    config = tiny_config('[options]\nmaze = "mine"')
    shutil.copy(data / "mazes" / "sample.p", config.with_name("mine"))
    run = train(config, tmp_path, seed=3)
    config.with_name("mine").unlink()
    described = json.loads((run / "run.json").read_text())
    assert (described["format"], described["config"]["seed"]) == (1, 3)
    assert described["versions"]["torch"] == torch.__version__
    assert evaluate("Maze-v0", run).optimal_moves == 788 / 36


def test_a_run_is_never_overwritten(tiny_config, tmp_path):
    run = train(tiny_config(), tmp_path / "run")
    before = {path: path.read_bytes() for path in run.iterdir() if path.is_file()}
    with pytest.raises(CylinderError, match="already holds a run"):
        train(tiny_config(), run)
    with pytest.raises(CylinderError, match="began with seed = 0, so it cannot go on with 5"):
        train(tiny_config(), run, seed=5, resume=True)
    with pytest.raises(CylinderError, match="is not empty"):
        train(tiny_config(), tmp_path)
    train(tiny_config(), run, resume=True)
    assert before == {path: path.read_bytes() for path in before}


def test_a_format_1_run_loads_without_unpickling_or_reseeding(data, monkeypatch):
    evaluate("MazeClassic-v0", "optimal")  # Numba's own cache is a pickle, so load that first
    for module, name in ((pickle, "load"), (pickle, "loads"), (torch, "load"), (np.random, "seed")):
        monkeypatch.setattr(module, name, None)
    generator = torch.get_rng_state()
    agent = load_agent("MazeClassic-v0", data / "run-format-1")
    monkeypatch.undo()
    assert (torch.get_rng_state() == generator).all()
    assert evaluate("MazeClassic-v0", agent.policy).mean_moves == 7.5


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("best.safetensors", "cut", "best.safetensors is damaged"),
        ("run.json", "{", "run.json: It is damaged"),
        ("run.json", '{"format": 2}', "format 2, from a newer cylinder-gym"),
    ],
)
def test_a_damaged_or_newer_run_says_so(data, tmp_path, file, content, message):
    run = shutil.copytree(data / "run-format-1", tmp_path / "run")
    (run / file).write_text(content)
    with pytest.raises(CylinderError, match=message):
        load_agent("MazeClassic-v0", run)


def test_a_run_on_the_wrong_env_says_so(data):
    with pytest.raises(CylinderError, match=r"observes Box\(0.0, 1.0, \(31,\).*Ladder-v0"):
        load_agent("Ladder-v0", data / "run-format-1")


def test_a_foreign_zip_needs_trust_and_then_scores_as_its_model(tmp_path):
    model = PPO("MlpPolicy", make_vec_env("Ladder-v0", 2, speed_sum=1), seed=0, device="cpu")
    model.save(tmp_path / "theirs.zip")
    with pytest.raises(CylinderError, match="--trust"):
        evaluate("Ladder-v0", tmp_path / "theirs.zip", speed_sum=1)
    options = {"speed_sum": 1, "deterministic": False}
    loaded = evaluate("Ladder-v0", tmp_path / "theirs.zip", trust=True, **options)
    assert loaded.exact
    assert loaded.mean_moves == evaluate("Ladder-v0", model, **options).mean_moves


def test_a_live_model_is_scored_on_the_observations_it_trains_on():
    for envs in (
        make_vec_env("LadderClassic-v0", 2, forecast=True),
        gymnasium.make("Cylinder/LadderClassic-v0", forecast=True),
    ):
        model = PPO("MlpPolicy", envs, device="cpu")
        assert evaluate("LadderClassic-v0", model).observes == "features, forecast"
    assert evaluate("LadderClassic-v0", model, forecast=False).observes == "features"


def test_make_vec_env_takes_a_seed_as_sb3s_does():
    ours, theirs = make_vec_env("Ladder-v0", 4, seed=3), make_vec_env("Ladder-v0", 4)
    theirs.seed(3)
    assert (ours.reset() == theirs.reset()).all()


def test_a_foreign_zip_imports_only_what_its_network_needs(tmp_path, monkeypatch):
    theirs = ModuleType("their_code")
    exec("import torch\nclass Swish(torch.nn.SiLU): ...\ndef rate(left): return left", vars(theirs))
    models = {
        "schedule": {"learning_rate": theirs.rate, "clip_range": theirs.rate},
        "layer": {"policy_kwargs": {"activation_fn": theirs.Swish}},
    }
    with monkeypatch.context() as their_machine:
        their_machine.setitem(sys.modules, "their_code", theirs)
        for name, settings in models.items():
            PPO("MlpPolicy", make_vec_env("Maze-v0", 2), **settings).save(tmp_path / name)
    assert evaluate("Maze-v0", tmp_path / "schedule.zip", trust=True).exact
    with pytest.raises(CylinderError, match=r"cannot be imported here.*their_code"):
        load_agent("Maze-v0", tmp_path / "layer.zip", trust=True)


@pytest.mark.parametrize(
    ("extra", "hyperparameters", "message"),
    [
        ("sead = 1", "", "Unknown key 'sead'. Did you mean 'seed'"),
        ('seed = "1"', "", "seed is '1', but it should be a valid integer"),
        ('algorithm = "SAC"', "", "'SAC'.*Valid: PPO, A2C, DQN"),
        ("format = 2", "", "from a newer cylinder-gym"),
        ("seed = = 1", "", "not valid TOML.*line 6"),
        ("[options]\nhistroy = 2", "", "option 'histroy'. Did you mean 'history'"),
        ("[training_options]\nhistory = 2", "", "training_options change the observation"),
        ("", "learning_rat = 0.1", "'learning_rat'. Did you mean 'learning_rate'"),
        ("", "buffer_size = 10", "Unknown PPO key 'buffer_size'"),
        ("", "gamma = 1.5", "gamma is 1.5, but it should be less than or equal to 1"),
        ("", "learning_rate = \"__import__('os')\"", "learning_rate is .* valid number"),
        ("", "learning_rate = { start = 0.1 }", "learning_rate: The key 'end' is missing"),
        ("", 'policy_kwargs = { activation_fn = "Relu" }', "'Relu'. Did you mean 'ReLU'"),
        ("", "policy_kwargs = { net_arch = [0] }", "policy_kwargs.net_arch is 0"),
        pytest.param("", f"n_steps = {10**290}", "GiB, mostly for the buffer", id="10**290"),
        ("", "n_steps = 10_000_000_000", "GiB, mostly for the buffer"),
        ("", "policy_kwargs = { net_arch = [1000000, 1000000] }", "mostly for the network"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(
    tiny_config, tmp_path, extra, hyperparameters, message
):
    with pytest.raises(CylinderError, match=message):
        train(tiny_config(extra, hyperparameters), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_people_save_it_is_the_same_config(tmp_path, encoding):
    text = shipped()["maze-ppo"].read_text().replace("\n", "\r\n")
    (tmp_path / "maze-ppo.toml").write_bytes(text.encode(encoding))
    assert load_config(tmp_path / "maze-ppo.toml") == load_config("maze-ppo")


def test_tuning_goes_on_where_it_stopped_and_writes_a_config(
    cli, tiny_config, tmp_path, monkeypatch
):
    config = tiny_config(
        "[search]\nlearning_rate = { low = 1e-5, high = 1e-2, log = true }\n"
        '"policy_kwargs.net_arch" = { choices = [[8], [8, 8]] }',
        steps=512,
    )
    command = ["tune", config, "--out", tmp_path, "--json", "--trials"]
    assert cli(*command, 2).json()["trials"] == 2
    first = (tmp_path / "trial-0" / "latest.safetensors").stat().st_mtime_ns
    with monkeypatch.context() as patch:
        patch.setattr(Run, "write_metrics", lambda *_: signal.default_int_handler(0, None))
        assert cli(*command, 4).code == 130
    tuned = cli(*command, 4).json()

    runs = [Run.open(tmp_path / f"trial-{number}") for number in range(4)]
    assert (tuned["trials"], tuned["failed_trials"]) == (4, 0)
    assert len({run.config.hyperparameters["learning_rate"] for run in runs}) == 4
    assert (tmp_path / "trial-0" / "latest.safetensors").stat().st_mtime_ns == first
    assert tuned["mean_moves"] == min(row.mean_moves for run in runs for row in run.metrics())
    best = load_config(tmp_path / "best.toml")
    assert best.hyperparameters == runs[tuned["best_trial"]].config.hyperparameters
    assert "another config" in cli(*command, 5, "--steps", 256).err


def test_an_sb3_model_of_another_kind_is_scored_by_its_own_predict():
    model = QRDQN("MlpPolicy", make_vec_env("Maze-v0", 1), buffer_size=10, device="cpu")
    assert evaluate("Maze-v0", model).method == "every-start"


def test_divergence_is_named(tiny_config, tmp_path):
    settings = "n_steps = 16\nlearning_rate = 1e30\npolicy_kwargs = { activation_fn = 'ReLU' }"
    with pytest.raises(CylinderError, match="Training diverged"):
        train(tiny_config(hyperparameters=settings), tmp_path)
