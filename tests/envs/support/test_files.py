import subprocess
import sys

import pytest

from cylinder_envs.support.files import decode, legible

WORDS = ["é", "José", "Größe", "MENÜ", "São João", "€", "£", "°", "œuvre\u2019s", "coding: utf-16"]
DRAWING = "+---+---+---+\n|       |   |\n" * 9
TEXTS = ['name = "{}"\nenv = "Maze-v0"\nsteps = 1000\n', "{}\n" + DRAWING, "{}\n" + "12,3,0\n" * 27]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_text_is_read_as_it_was_written(encoding):
    texts = [text.format(word) + end for text in TEXTS for word in WORDS for end in ("", "\n")]
    assert [decode(text.encode(encoding)) for text in texts] == texts


@pytest.mark.parametrize(
    ("title", "encoding"), [("Grün", "cp850"), ("迷路、テスト", "shift_jis"), ("ťuk", "cp1250")]
)
def test_a_title_in_another_code_page_spoils_only_itself(title, encoding):
    for body in (DRAWING, DRAWING + "\n"):
        assert decode(f"{title}\n{body}".encode(encoding)).endswith(f"\n{body}")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
@pytest.mark.parametrize("text", ["5€", DRAWING])
def test_a_byte_order_mark_is_no_part_of_the_text(encoding, text):
    assert decode(f"\ufeff{text}".encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_name_that_the_locale_could_not_decode_is_made_legible(encoding):
    names = [f"{word}.toml".encode(encoding).decode("ascii", "surrogateescape") for word in WORDS]
    assert [legible(f"迷 {name}") for name in names] == [f"迷 {word}.toml" for word in WORDS]


def test_making_an_env_does_not_load_the_decoder():
    program = (
        "import sys, gymnasium; gymnasium.make('cylinder_envs:Cylinder/Maze-v0'); "
        "print('bs4' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
