"""Work goes on under another processor, another release's shipped configs, and another locale."""

import os
import sys

import pytest
import torch

from cylinder_agents import train
from cylinder_agents.learning import training
from cylinder_agents.learning.config import load_config
from cylinder_agents.learning.run import BEST, Run
from cylinder_agents.learning.trainer import Trainer, precision_on
from cylinder_agents.learning.tuning import tune
from cylinder_agents.players.pretrained import WEIGHTS
from cylinder_agents.support.shipped import shipped
from cylinder_envs import CylinderError

PQN = """
env = "LadderTiny-v0"
algorithm = "PQN"
steps = 64
n_envs = 16
evaluations = 2
search.temperature = { low = 0.1, high = 0.5 }
[hyperparameters]
net_arch = [8]
"""


@pytest.fixture
def config(tmp_path):
    def save(hyperparameters):
        (tmp_path / "mine.toml").write_text(PQN + hyperparameters)
        return tmp_path / "mine.toml"

    return save


@pytest.fixture
def updates(monkeypatch):
    """The precision and the discount of each update. The third is interrupted."""
    seen, descend = [], Trainer.descend

    def watch(trainer, loss):
        seen.append((trainer.inputs.dtype, trainer._settings.gamma))
        if len(seen) == 3:
            raise KeyboardInterrupt
        descend(trainer, loss)

    monkeypatch.setattr(Trainer, "descend", watch)
    return seen


@pytest.mark.parametrize(
    ("capabilities", "precision"),
    [
        ({"avx512_f": True, "avx512_bf16": True}, torch.bfloat16),
        ({"avx512_f": True, "avx512_bf16": False}, torch.float32),
        ({"neon": True}, torch.float32),
    ],
)
def test_shipped_configs_use_bfloat16_only_where_it_is_native(monkeypatch, capabilities, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    asked = {load_config(name).hyperparameters.get("precision") for name in shipped()}
    assert asked == {None, "auto"}
    assert precision_on("cpu", "auto") == precision
    assert precision_on("cpu", "bfloat16") == torch.bfloat16


def test_a_run_begun_in_bfloat16_goes_on_in_float32(config, updates, tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        train(config("precision = 'bfloat16'"), tmp_path / "run")
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    run = Run.open(train(config("precision = 'auto'"), tmp_path / "run", resume=True))
    assert run.metrics()[-1].steps >= 64
    assert updates[:4] == [(torch.bfloat16, 0.9)] * 3 + [(torch.float32, 0.9)]


@pytest.mark.parametrize(
    "work",
    [
        lambda path, out: train(path, out, resume=True),
        lambda path, out: tune(load_config(path), out, 1),
    ],
    ids=["train", "tune"],
)
def test_work_keeps_its_settings_when_its_shipped_config_changes(
    config, updates, tmp_path, monkeypatch, work
):
    with pytest.raises(KeyboardInterrupt):
        work(config("gamma = 0.5\nprecision = 'bfloat16'"), tmp_path / "out")
    changed = config("gamma = 0.7")
    with pytest.raises(CylinderError, match=r"began with hyperparameters = .*0\.5"):
        work(changed, tmp_path / "out")  # the user's own file is the user's to change back
    monkeypatch.setattr(training, "shipped", lambda: {"mine": changed})
    work(changed, tmp_path / "out")
    assert set(updates[3:]) == {(torch.float32, 0.5)}


def test_a_shipped_agents_run_is_resumed_by_its_configs_name(tmp_path):
    began = Run.open(WEIGHTS / "maze-random-gru").config
    assert began.hyperparameters["precision"] == "bfloat16"
    now = load_config("maze-random-gru").changed(seed=began.seed)
    assert training.as_begun(now, began, tmp_path).model_dump() == now.model_dump()
    with pytest.raises(CylinderError, match="cannot go on with 99"):
        training.as_begun(now.changed(seed=99), began, tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_folders_name_need_not_be_unicode(config, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    run = Run.open(train(config(""), folder))
    assert run.load(BEST)[1] in run.metrics()
    assert len(list((folder / "tensorboard").iterdir())) == 1
