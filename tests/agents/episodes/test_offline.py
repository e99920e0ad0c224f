import sys
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from scipy import stats

from cylinder_agents import GroundTruth, evaluate, record
from cylinder_agents.core.task import Task
from cylinder_agents.episodes.values import reference_scores
from cylinder_envs import RecordEpisodes, TextPlay, read_episodes

pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.fixture
def export(cli):
    def arrays(*flags, file="a.jsonl"):
        assert cli("export", file, "--out", "a.npz", "--overwrite", *flags).code == 0
        with np.load("a.npz") as data:
            return dict(data)

    return arrays


def test_importance_sampling_finds_a_policys_exact_value(export):
    options = {"observation": "index", "reveal": True, "reward": "sparse"}
    record("MazeClassic-v0", "omniscient", "a.jsonl", episodes=1500, epsilon=0.3, seed=1, **options)
    data, truth = export("--flat"), GroundTruth("MazeClassic-v0", gamma=0.9, **options)
    best = np.eye(4)[truth.action_values().argmax(axis=1)]
    target, behaviour, other = ((1 - noise) * best + noise / 4 for noise in (0.15, 0.3, 0.05))

    taken = target[truth.rows_of_indices(data["observations"]), data["actions"]]
    firsts = data["episode_lengths"].cumsum() - data["episode_lengths"]
    weights = np.multiply.reduceat(taken / data["behaviour_probabilities"], firsts)
    returns = np.add.reduceat(data["rewards"], firsts) * 0.9 ** (data["episode_lengths"] - 1)
    low, high = stats.ttest_1samp(weights * returns, 0).confidence_interval()
    values = [truth.values(policy)[truth.starts].mean() for policy in (behaviour, target, other)]
    assert values[0] < low < values[1] < high < values[2]


def test_a_game_with_no_readable_reply_is_left_out(export, cli):
    with RecordEpisodes(TextPlay(gymnasium.make("Cylinder/MazeClassic-v0")), "a.jsonl") as env:
        for replies in (["?"], ["up", "?", "up"], ["?", "?"], ["left"]):
            env.reset(options={"start": 10})
            for reply in replies:
                env.step(reply)
    data = export()
    assert (data["episode_lengths"].tolist(), data["actions"].tolist()) == ([2, 1], [2, 2, 0])
    assert export("--episodes", 3)["episode_lengths"].tolist() == [2]
    assert "no episodes with moves" in cli("export", "a.jsonl", "--episodes", 1).err


def test_an_export_says_who_played_each_episode(cli):
    record("MazeClassic-v0", "omniscient", "one.jsonl", start=0)
    line, players = Path("one.jsonl").read_text(), ["Zoë", "Ann", "Zoë"]
    Path("a.jsonl").write_text("".join(line.replace("omniscient", p) for p in players), "utf-8")
    cli("export", "a.jsonl")
    cli("export", "a.jsonl", "--minari", "mine/data-v0")
    with np.load("a.npz") as data:
        assert data["episode_players"].tolist() == players
    facts = minari.load_dataset("mine/data-v0").storage.get_episode_metadata(range(3))
    assert [each["player"] for each in facts] == players


def test_the_flat_layout_has_a_row_for_each_transition(export):
    record("Maze-v0", "optimal", "a.jsonl", episodes=5, epsilon=0.2, max_episode_steps=30)
    flat, nested = export("--flat"), export()
    lasts = (nested["episode_lengths"] + 1).cumsum() - 1
    for name in ("observations", "action_mask", "true_values"):
        after = np.delete(nested[name], lasts - nested["episode_lengths"], axis=0)
        assert np.array_equal(flat[name], np.delete(nested[name], lasts, axis=0))
        assert np.array_equal(flat[f"next_{name}"], after)
    assert {len(array) for array in flat.values() if array.ndim} == {5, len(nested["actions"])}
    assert (flat["terminations"].any(), flat["truncations"].any()) == (True, True)


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Ladder-v0", {"speed_sum": 1, "reward": "shaped"}),
        ("MazeTreasure-v0", {"reveal": True, "reward": "sparse"}),
    ],
)
def test_true_values_are_under_the_exports_own_reward_and_discount(export, env, options):
    record(env, "omniscient", "a.jsonl", episodes=6, epsilon=0.3, observation="index", **options)
    data = export("--flat", "--gamma", 0.8)
    truth = GroundTruth(env, gamma=0.8, **options)
    rows = truth.rows_of_indices(data["observations"])
    assert np.allclose(data["true_action_values"], truth.action_values()[rows], atol=0)
    taken = data["true_action_values"][np.arange(len(rows)), data["actions"]]
    assert np.allclose(taken, data["rewards"] + 0.8 * data["next_true_values"], atol=0)
    assert (data["gamma"], data["reward"]) == (0.8, options["reward"])


def test_in_a_maze_values_are_by_what_the_player_knows_or_else_unknown(export, cli, data):
    record("Maze-v0", "optimal", "a.jsonl", episodes=3, epsilon=0.1)
    plain, shaped = export("--flat"), export("--flat", "--set", "reward=shaped")
    assert np.allclose(plain["true_action_values"], plain["optimal_action_values"])
    assert np.isnan(shaped["true_action_values"]).all()
    assert np.array_equal(shaped["optimal_action_values"], plain["optimal_action_values"])
    record("MazeRandom-v0", "omniscient", "a.jsonl", episodes=2, overwrite=True)
    assert np.isnan(export("--flat")["true_values"]).all()
    seen = export("--flat", "--set", "reveal=true")
    assert seen["true_values"].tolist() == [
        -left for length in seen["episode_lengths"] for left in range(length, 0, -1)
    ]
    old = export("--episodes", 1, file=data / "release-1" / "episodes.jsonl")
    assert np.isnan(old["behaviour_probabilities"]).all()
    assert "gamma must be" in cli("export", "a.jsonl", "--gamma", 2).err
    assert "--flat is for" in cli("export", "a.jsonl", "--flat", "--minari", "a/b-v0").err


def test_a_third_games_starts_need_not_lead_to_each_other(export, monkeypatch):
    example = Path(__file__).parents[3] / "docs" / "examples"
    monkeypatch.syspath_prepend(example)
    import jugs

    try:
        record("Jugs-v0", "optimal", "a.jsonl", episodes=30)
        data = export("--flat")
    finally:
        del gymnasium.registry["Cylinder/Jugs-v0"], sys.modules[jugs.__name__]
    assert data["true_values"].tolist() == [
        -left for length in data["episode_lengths"] for left in range(length, 0, -1)
    ]


def test_minari_normalises_by_the_exact_returns_of_random_and_perfect_play(cli):
    record("Maze-v0", "wall-follower", "a.jsonl", episodes=2, max_episode_steps=90)
    assert cli("export", "a.jsonl", "--minari", "mine/data-v0").code == 0
    dataset = minari.load_dataset("mine/data-v0")
    random = evaluate("Maze-v0", "random", max_episode_steps=90)
    returns = -np.array([random.mean_moves, 932 / 36])
    assert minari.get_normalized_score(dataset, returns) == pytest.approx([0, 1])
    assert dataset.recover_environment().spec.max_episode_steps == 90
    np.testing.assert_array_equal(dataset[0].infos["behaviour_probabilities"][-2:], [1, np.nan])


@pytest.mark.parametrize("observation", ["features", "raw", "index", "pixels"])
def test_minari_gives_back_what_the_npz_holds(export, cli, observation):
    record("Maze-v0", "random", "a.jsonl", episodes=2, max_episode_steps=9, sticky=0.3)
    flags = ("--set", f"observation={observation}")
    assert cli("export", "a.jsonl", "--minari", "mine/deep/data-v0", *flags).code == 0
    arrays, dataset = export(*flags), minari.load_dataset("mine/deep/data-v0")
    episodes = [vars(episode) | episode.infos for episode in dataset]
    names = "observations actions rewards truncations action_mask true_values true_action_values"
    for name in names.split():
        joined = np.concatenate([episode[name] for episode in episodes])
        np.testing.assert_array_equal(joined, arrays[name], strict=True)
    starts = [each["options"]["start"] for each in dataset.storage.get_episode_metadata([0, 1])]
    assert starts == [episode.to_json()["start"] for episode in read_episodes("a.jsonl")]
    assert minari.namespace.list_local_namespaces() == ["mine", "mine/deep"]


def test_reference_scores_heed_the_reward_and_the_limit_and_may_be_unknown():
    options = {"speed_sum": 1, "max_episode_steps": 8}
    scores = [evaluate("Ladder-v0", agent, **options) for agent in ("random", "optimal")]
    assert scores[1].win_rate < 1
    for reward, sign, figure in (("moves", -1, "mean_moves"), ("sparse", 1, "win_rate")):
        found = reference_scores(Task.of("Ladder-v0", options | {"reward": reward}))
        assert list(found.values()) == pytest.approx([sign * getattr(s, figure) for s in scores])
    assert reference_scores(Task.of("MazeRandom-v0", {"levels": 2})) == {}
    assert reference_scores(Task.of("Maze-v0", {"reward": "shaped"})) == {}
