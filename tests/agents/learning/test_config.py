from pathlib import Path

import pytest

from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.learning.config import load_config
from cylinder_agents.learning.sb3.hyperparameters import sb3_arguments
from cylinder_agents.support.settings import MAX_KEY_PARTS
from cylinder_envs import CylinderError

HEAD = 'env = "Maze-v0"\nsteps = 1e6\n'
ZOO_FILE = Path(__file__).parents[3] / "configs" / "rl-zoo-ppo.yml"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
        return tmp_path / "mine.toml"

    return save


def test_1e6_steps_are_a_million(saved):
    assert repr(load_config(saved(HEAD)).steps) == "1000000"


def test_every_whole_number_of_a_config_may_be_a_float(saved):
    text = """
        format = 1@
        env = "MazeRandom-v0"
        algorithm = "DQN"
        steps = 1000@
        seed = 3@
        n_envs = 8@
        threads = 2@
        evaluations = 4@
        training_move_limit = 50@
        options = { history = 2@, levels = [0@, 100@] }
        training_options = { loops = 1@ }
        [hyperparameters]
        buffer_size = 500@
        batch_size = 32@
        learning_starts = 0@
        gradient_steps = -1@
        policy_kwargs = { net_arch = [16@] }
    """
    plain, floats = (load_config(saved(text.replace("@", end))) for end in ("", ".0"))
    dumps = [repr(config.model_dump(exclude={"hyperparameters"})) for config in (plain, floats)]
    assert dumps[0] == dumps[1]
    assert repr(sb3_arguments(floats)) == repr(sb3_arguments(plain))


def test_every_whole_number_of_a_suite_may_be_a_float(saved):
    text = """
        seeds = [1@]
        episodes = 100@
        envs = [{ env = "Maze-v0", options = { history = 2@ } }]
        agents = [{ agent = "random", episodes = 50@ }, { config = "maze-ppo", steps = 9000@ }]
    """
    plain, floats = (load_suite(saved(text.replace("@", end))) for end in ("", "e0"))
    assert repr(floats) == repr(plain)


def test_a_share_stays_a_float_so_that_a_search_is_not_of_whole_numbers(saved):
    config = load_config(saved(HEAD + "search.gamma = { low = 0.0, high = 1.0 }"))
    assert repr(config.search["gamma"].high) == "1.0"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1.5", "seed is 1.5, but it should be a valid integer"),
        ("seed = 1e23", "seed is 1e.23, but it should be a valid integer"),
        ("seed = inf", "seed is inf"),
        ("seed =\xa01", r"not valid TOML.*The line is 'seed =\\xa01'"),
        ("seed = true", "seed is True"),
        ("n_envs = 1e6", "less than or equal to 65536"),
        ("normalize = true", "normalize is a key of RL Zoo's.*VecNormalize"),
        ("[hyperparameters]\nnormalize = true", "normalize is a key of RL Zoo's.*VecNormalize"),
        ("[hyperparameters]\nn_timesteps = 1e6", "RL Zoo's configs. Here it is steps"),
        ("[hyperparameters]\nn_envs = 8", "n_envs is no hyperparameter. Move it above"),
        ("[hyperparameters]\nlearning_rate = 'lin_0.002'", "RL Zoo's way to write a schedule"),
        ("[hyperparameters]\npolicy_kwargs = 'dict(net_arch=[8])'", "here it is a table"),
        pytest.param("seed = " + "9" * 5000, "not valid TOML", id="5000 digits"),
    ],
)
def test_a_setting_that_cannot_be_meant_is_refused(saved, text, message):
    with pytest.raises(CylinderError, match=message):
        sb3_arguments(load_config(saved(HEAD + text)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(ZOO_FILE.read_text(), "The line is", id="RL Zoo"),
        ("env: Maze-v0\nsteps: 100", "The line is 'env: Maze-v0'"),
        ('{"env": "Maze-v0", "steps": 100}', "The line is '{"),
    ],
)
def test_another_language_is_refused_with_its_first_line(saved, text, message):
    with pytest.raises(CylinderError, match=f"not valid TOML.*{message}.*key = value"):
        load_config(saved(text))


@pytest.mark.parametrize("place", ["{} = 1", "{}", "[{}]", "[[{}]]", "options = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", ' "a.\\"" ', "'='"])
def test_a_key_of_too_many_parts_is_refused_before_it_is_parsed(saved, place, part):
    for count in (MAX_KEY_PARTS + 1, 2000):
        with pytest.raises(CylinderError, match="line 3: a key is limited to 32 dotted parts"):
            load_config(saved(HEAD + place.format(".".join([part] * count))))
