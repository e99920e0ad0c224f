import json

import pytest

from cylinder_envs import CylinderError
from cylinder_envs.episodes.file import MAX_LINE_CHARACTERS, read_episodes


@pytest.fixture
def lines(data):
    return (data / "episodes-format-1.jsonl").read_text().splitlines()


def summary(path):
    return [(e.env, e.player, e.outcome, len(e.trail.actions)) for e in read_episodes(path)]


def test_format_1_replays_forever(data, lines):
    """The sample also pins the rules and the level generator. Never write it again."""
    episodes = list(read_episodes(data / "episodes-format-1.jsonl"))
    assert len({episode.env for episode in episodes}) == 6
    for episode, stored in zip(episodes, map(json.loads, lines), strict=True):
        left_off = {"forecast" if episode.env.startswith("Ladder") else "chart": False}
        assert episode.to_json() == stored | {"options": stored["options"] | left_off}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_file_as_people_save_it_gives_the_same_episodes(data, lines, tmp_path, encoding):
    (tmp_path / "saved").write_bytes("\r\n \r\n".join(["", *lines]).encode(encoding))
    assert summary(tmp_path / "saved") == summary(data / "episodes-format-1.jsonl")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"format": 2}, "format 2, from a newer cylinder-gym"),
        ({"actions": [4, 1, 4, 2, 3, 2]}, "claims the ending"),
        ({"actions": [4, 1, 4, 2, 3]}, "claims the ending"),
        ({"actions": [4, 1, 4, 2, 3, 1, 0]}, "won after 6 moves, but the actions go on"),
        ({"actions": [4, 9]}, "Action 2 must be a whole number from 0 to 4, not 9"),
        ({"actions": "414231"}, "'actions' is missing or of the wrong type"),
        ({"env": "Ladder-v9"}, "Unknown env id 'Ladder-v9'"),
        ({"options": {"speed": 1}}, "Unknown option 'speed'"),
        ({"start": "2222"}, "Cannot read the start"),
        ('{"format": 1, "env": "Lad', "not whole JSON"),
        ("[", r"one episode on each line. The line is '\['"),
        ("[1, 2]", "is a JSON object"),
        pytest.param(" " * (MAX_LINE_CHARACTERS + 1), "longer than the limit", id="long"),
    ],
)
def test_damage_is_reported_with_its_line_after_the_whole_episodes(lines, tmp_path, edit, message):
    damaged = edit if isinstance(edit, str) else json.dumps(json.loads(lines[0]) | edit)
    (tmp_path / "damaged").write_text("\n".join([*lines[:2], damaged]))
    episodes = read_episodes(tmp_path / "damaged")
    assert [next(episodes).env, next(episodes).env] == ["LadderClassic-v0", "Ladder-v0"]
    with pytest.raises(CylinderError, match=f"damaged, line 3: .*{message}"):
        next(episodes)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_joined_end_to_end_and_cut_keep_their_whole_episodes(lines, tmp_path, encoding):
    joined = b"".join(f"{line}\n".encode(encoding) for line in lines[:3])
    (tmp_path / "joined").write_bytes(joined[:-15])
    episodes = read_episodes(tmp_path / "joined")
    assert [next(episodes).env, next(episodes).env] == ["LadderClassic-v0", "Ladder-v0"]
    with pytest.raises(CylinderError, match="line 3: It is not whole JSON"):
        next(episodes)
