"""An observation space says which game it belongs to."""

import json
import pickle

import gymnasium

from cylinder_envs.core.label import LABEL

ID = "cylinder_envs:Cylinder/LadderTiny-v0"


def test_the_label_is_plain_data_that_survives_pickling_and_changes_no_comparison():
    plain, aided = (gymnasium.make(ID, forecast=on).observation_space for on in (False, True))
    assert plain == aided
    label = getattr(pickle.loads(pickle.dumps(aided)), LABEL)
    assert json.loads(json.dumps(label)) == label
    assert label["game"] == gymnasium.spec(ID.partition(":")[2]).kwargs["game"]
    assert (label["options"]["forecast"], getattr(plain, LABEL)["options"]["forecast"]) == (1, 0)


def test_a_batch_adds_its_move_limit():
    single = getattr(gymnasium.make(ID, sticky=0.2).observation_space, LABEL)
    envs = gymnasium.make_vec(ID, 2, sticky=0.2, max_episode_steps=12)
    options = getattr(envs.single_observation_space, LABEL)["options"]
    assert options == single["options"] | {"max_episode_steps": 12}
