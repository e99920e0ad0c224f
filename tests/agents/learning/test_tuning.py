from cylinder_agents.learning.config import load_config
from cylinder_agents.learning.tuning import tune

SEARCH = """
algorithm = "DQN"
options = { max_episode_steps = 10 }
[search]
buffer_size = { low = 1e3, high = 1e4, log = true }
learning_starts = { low = 0, high = 1e2 }
tau = { low = 0.0, high = 1.0 }
"""


def test_a_range_written_in_floats_is_whole_only_for_a_whole_setting(tiny_config, tmp_path):
    tuned = tune(load_config(tiny_config(SEARCH, "", steps=16)), tmp_path, 1)
    kinds = {name: type(value) for name, value in tuned.hyperparameters.items()}
    assert kinds == {"buffer_size": int, "learning_starts": int, "tau": float}
