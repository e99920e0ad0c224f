import contextlib
import gzip
import io
import json
from itertools import permutations

import gymnasium
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from cylinder_envs import CylinderError
from cylinder_envs.maze.drawing import draw
from cylinder_envs.maze.files import MAX_FILE_BYTES, load_layout, read_layout
from cylinder_envs.maze.layout import SHIPPED

DIGITS = "C9BC9AC925992E66E5ACA53524A66599A53653CAC3EC3CA653C36E653DA49366C9B65AD253D919193"
ROWS = [DIGITS[first : first + 9] for first in range(0, 81, 9)]
SAMPLES = ["sample.p", "sample-1k.z81", "sample-new-layout.z81"]
ARRAY = np.array([int(digit, 16) for digit in DIGITS]).reshape(9, 9)
REM_TEXT = 121  # its offset in sample.p

any_digits = st.text("0123456789ABCDEF", min_size=81, max_size=81)


def table(separator=",", form="{}", digits=DIGITS):
    values = [form.format(int(digit, 16)) for digit in digits]
    return "\n".join(
        separator.join(values[first : first + 9]) for first in range(0, len(values), 9)
    )


def drawing(digits=DIGITS):
    return "\n".join(draw(bytes(int(digit, 16) for digit in digits)))


def boxed(width):
    rule = "\n" + ("+" + "-" * width) * 9 + "+\n"
    return rule.join(["", *(f"|{row}|" for row in table("|", f"{{:>{width}}}").split("\n")), ""])


def listing(digits=DIGITS):
    return f"1 REM {digits}\n10 LET A=1\n20 PRINT A"


TEXTS = {
    "one line": DIGITS,
    "groups": " ".join(ROWS),
    "dashed groups": "-".join(ROWS),
    "nine lines": "\n".join(ROWS),
    "numbered lines": "\n".join(f"{n}: {row}" for n, row in enumerate(ROWS, 1)),
    "spaced digits": " ".join(DIGITS),
    "a digit a line": "\n".join(DIGITS),
    "hex table": "\n".join(",".join(row) for row in ROWS),
    "python list": str([int(digit, 16) for digit in DIGITS]),
    "numpy repr": repr(ARRAY),
    "numpy repr of bytes": repr(ARRAY.astype(np.uint8)),
    "numpy repr of floats, flat": repr(ARRAY.ravel().astype(np.float32)),
    "numpy print": str(ARRAY),
    "list of numpy scalars": str(list(ARRAY.ravel())),
    "assignment": f"maze = np.{ARRAY!r}",
    "json": json.dumps({"maze": ARRAY.tolist()}),
    "c array": "int maze[9][9] = {" + table(", ").replace("\n", ", // a row\n") + "};",
    "commented rows": "\n".join(f"{row},  # row {n}" for n, row in enumerate(ARRAY.tolist())),
    "boxed table": boxed(4),
    "boxed table as narrow as a drawing": boxed(3),
    "commas": table(),
    "semicolons": table(";"),
    "tabs": table("\t"),
    "aligned": table(" ", "{:>3}"),
    "quoted": table(",", '"{}"'),
    "decimal points": table(",", "{}.0"),
    "decimal commas": table(";", "{},00"),
    "numpy.savetxt": table(" ", "{:.18e}"),
    "prefixed hex": table(", ", "0x{:02X}"),
    "markdown": "|a|b|c|d|e|f|g|h|i|\n|---|---|\n" + table(" | "),
    "empty columns": "\n".join(f",{line},," for line in table().split("\n")),
    "pandas": ",0,1,2,3,4,5,6,7,8\n" + "\n".join(f"{n},{r}" for n, r in enumerate(table().split())),
    "labels as floats": "\n".join(
        " ".join(f"{value:.1f}" for value in row)
        for row in [range(9), *np.column_stack([range(9), ARRAY])]
    ),
    "listing": listing(),
    "listing with a title": f"1 REM MY MAZE\n2 REM {DIGITS}\n10 CLS",
    "listing as on screen": f"   1 REM {DIGITS[:23]}\n{DIGITS[23:55]}\n{DIGITS[55:]}\n  10 LET A=1",
    "drawing": drawing(),
    "indented drawing": "\n".join(f"    {line}".rstrip() for line in drawing().split("\n")),
}
SAVINGS = {
    "clean": lambda text: text.encode(),
    "lower case": lambda text: text.lower().encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "crlf": lambda text: (text + "\n").replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank rows": lambda text: ("\n\n" + text.replace("\n", "\n\n") + "\n \n").encode(),
    "title": lambda text: f"Laberinto de José, 2013\n\n{text}".encode("cp1252"),
    "banner": lambda text: ("*" * 30 + f"\n*{'':28}*" * 9 + f"\n{'*' * 30}\n{text}").encode(),
    "title like a statement": lambda text: f"2 forks maze\n{text}".encode(),
    "title of hex letters": lambda text: f"Cafe\n{text}".encode(),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_zx81_samples_hold_the_same_maze(data, name):
    assert load_layout(data / "mazes" / name).digits == DIGITS


@pytest.mark.parametrize("form", TEXTS)
def test_a_file_as_people_save_it_gives_the_same_maze(form):
    found = {how: read_layout(save(TEXTS[form])).digits for how, save in SAVINGS.items()}
    assert found == dict.fromkeys(SAVINGS, DIGITS)


@pytest.mark.parametrize("name", SAMPLES[1:])
def test_a_snapshot_as_people_save_it_gives_the_same_maze(data, name):
    text = (data / "mazes" / name).read_text()
    assert len({read_layout(save(text)) for save in SAVINGS.values()}) == 1


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_no_mark_is_refused(encoding):
    with pytest.raises(CylinderError, match="as UTF-8 text"):
        read_layout(table().encode(encoding))


def test_a_maze_in_another_order_of_bits_is_refused(data):
    with pytest.raises(CylinderError, match="walls as 1 up, 2 right, 4 down, 8 left"):
        load_layout(data / "mazes" / "other-bit-order.txt")


@pytest.mark.parametrize("marks_openings", [False, True])
@pytest.mark.parametrize("digits", [DIGITS, SHIPPED], ids=["sample", "shipped"])
def test_every_other_meaning_of_the_bits_is_refused_with_our_digits(digits, marks_openings):
    values = np.array([int(digit, 16) for digit in digits]) ^ 15 * marks_openings
    for order in list(permutations(range(4)))[not marks_openings :]:
        moved = sum((values >> ours & 1) << theirs for ours, theirs in enumerate(order))
        theirs = "".join(f"{value:X}" for value in moved)
        for text in (theirs, table(digits=theirs), listing(theirs)):
            with pytest.raises(CylinderError, match=f"that maze is {digits}.*maze={theirs}$"):
                read_layout(text.encode())
        assert load_layout(theirs).digits == theirs  # which a stored recording may hold


def test_neither_of_two_tables_is_chosen():
    with pytest.raises(CylinderError, match="Mazes begin on lines 1 and 11"):
        read_layout(f"{table()}\nAnother one\n{table(digits=SHIPPED)}".encode())


@given(any_digits)
def test_any_maze_survives_every_text_form(digits):
    assume("1" not in digits or len(digits.replace("0", "").replace("1", "")) > 2)
    rows = [digits[first : first + 9] for first in range(0, 81, 9)]
    forms = [digits, "\n".join(rows), "Title\n" + "\n".join(rows), listing(digits), drawing(digits)]
    for text in [*forms, table(digits=digits), table(";", digits=digits)]:
        assert read_layout(text.encode()).digits == digits, text


def test_typed_digits_go_row_by_row_from_the_top_left_as_in_a_file(tmp_path):
    (file := tmp_path / "maze.csv").write_text(table())
    for maze in DIGITS, DIGITS.lower(), " ".join(ROWS), file:
        env = gymnasium.make("Cylinder/Maze-v0", maze=maze).unwrapped
        env.reset(seed=0)
        for row, column in np.ndindex(9, 9):
            cell, walls = 9 * row + column, ARRAY[row, column]
            for action, wall, step in (0, 4, -1), (1, 1, 9), (2, 8, -9), (3, 2, 1):
                env.state = cell
                env.step(action)
                assert env.state.cell == (cell if walls & wall else cell + step)


def test_classic_shows_the_files_own_bytes_past_cell_80(data):
    tape = data / "mazes" / "sample.p"
    env = gymnasium.make("Cylinder/MazeClassic-v0", maze=tape, observation="raw")
    env.reset(options={"start": 80})
    seen = [env.step(3)[0][0] for _ in range(81, 198)]
    following = tape.read_bytes()[REM_TEXT + 81 : REM_TEXT + 198]
    assert seen == [min(max(byte - 28, 0), 15) for byte in following]
    assert load_layout(env.unwrapped.game.options["maze"]) == load_layout(tape)


def test_no_more_is_asked_of_a_tape_than_the_maze_needs(data):
    tape = (data / "mazes" / "sample.p").read_bytes()
    title = b"\x00\x00\x04\x00\xea\x76\x26\x76"  # a REM with the end-of-line code inside it
    odd = [
        tape + b"spare",
        tape[:-1],
        b"\xff" + tape[1:],
        tape[:220],
        tape[:116] + title + tape[116:],
    ]
    assert {read_layout(each).digits for each in odd} == {DIGITS}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("Dear diary, nothing here.", "Found no maze"),
        (DIGITS[:80], "Line 1 has 80 cells, not 81"),
        ("\n".join("3" + DIGITS), "Lines 1 to 82 have 82 cells"),
        ("Title\n" + DIGITS + "3", "Line 2 has 82 cells, not 81"),
        (DIGITS[:40] + "G" + DIGITS[41:], "Line 1, value 41: 'G' is not a cell"),
        ("\n".join(ROWS[:8]), "Lines 1 to 8 have 72 cells"),
        ("\n".join([ROWS[0][:8], ROWS[0][8] + ROWS[1], *ROWS[2:]]), "Line 1 has 8 cells, not 9"),
        (table().replace("14", "16", 1), "Line 2, value 5: '16' is not a cell"),
        (table().replace("14", "-1", 1), "Line 2, value 5: '-1' is not a cell"),
        (table().replace("14", "1.5", 1), "Line 2, value 5: '1.5' is not a cell"),
        (table().replace("14", "#REF!", 1), "Line 2, value 5: '#REF!' is not a cell"),
        (table().replace("14", "", 1), "Line 2 has 8 cells"),
        (listing(DIGITS[:80]), "REM on line 1 of the text has 80 digits"),
        (listing(DIGITS[:5] + "O" + DIGITS[6:]), "'O' at cell 5"),
        ("10 PRINT 1\n20 GOTO 10", "holds no maze: it has no REM"),
        (drawing().rsplit("\n", 2)[0], "lines 1 to 17 is 17 marks high"),
        (drawing().replace("---", "-- ", 1), "Line 1, column 2"),
        (drawing().replace("---", " --", 1), "Line 1, column 2"),
        ("[CPU]\nPC 0229", r"no \[MEMORY\] section"),
        ("[MEMORY]\nMEMRANGE 4000 43FF\n00 *FFFFFFFF 00", "Line 3: '.FFFFFFFF' runs past the end"),
        ("[MEMORY]\n00 01 *0004", "Line 2: expected a byte.*cut short"),
        ("[MEMORY]\n00 01\n0G", "Line 3: '0G' is neither"),
        ("[MEMORY]\nMEMRANGE 4000 43FF\nFF 84 FE FF 00 00 00 00 28 40 29 40 *03F4 00", "ZX80"),
        ("PK\x03\x04\x14\x00", "unpack an archive, save a sheet as CSV"),
    ],
)
def test_a_bad_text_names_the_cause_and_the_place(text, message):
    with pytest.raises(CylinderError, match=message):
        read_layout(text.encode())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda tape: tape[:5], "neither text nor a ZX81 program"),
        (lambda tape: tape[:150], "Cut short after 150 bytes.*line 1 breaks off after 29"),
        (lambda tape: tape.replace(b"\xea", b"\xf5"), "holds no maze: it has no REM"),
        (lambda tape: tape[:125] + b"\x3f" + tape[126:], "line 1 has the code 63 at cell 4"),
        (lambda tape: tape[:118] + b"\x52" + tape[119:], "line 1 has 80 characters"),
    ],
)
def test_a_bad_tape_names_the_cause_and_the_place(data, damage, message):
    with pytest.raises(CylinderError, match=message):
        read_layout(damage((data / "mazes" / "sample.p").read_bytes()))


@pytest.mark.parametrize("marks", ["00", "23"])
def test_a_table_that_may_be_an_occupancy_grid_is_refused_with_a_way_round(marks):
    bits = marks + "".join(str(int(digit, 16) % 2) for digit in DIGITS[2:])
    with pytest.raises(CylinderError, match=f"occupancy grid.*19 rows of 19.*: {bits}$"):
        read_layout(table(digits=bits).encode())
    assert load_layout(bits).digits == bits


@pytest.mark.parametrize(
    "save",
    [
        *(
            lambda file, kind=kind: Image.new("L", (19, 19)).save(file, kind)
            for kind in ("PNG", "JPEG", "BMP", "GIF")
        ),
        lambda file: np.save(file, ARRAY),
        lambda file: file.write(ARRAY.tobytes()),
        lambda file: file.write(gzip.compress(DIGITS.encode())),
    ],
)
def test_another_format_is_refused(save):
    save(file := io.BytesIO())
    with pytest.raises(CylinderError, match="not a format that we read"):
        read_layout(file.getvalue())


def test_a_typo_in_typed_digits_is_not_taken_for_a_file_name():
    with pytest.raises(CylinderError, match="value 6: 'O' is not a cell"):
        load_layout(DIGITS[:5] + "O" + DIGITS[6:])


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(CylinderError, match=r"Cannot read .*gone\.p"):
        load_layout(tmp_path / "gone.p")
    (tmp_path / "big.txt").write_text(DIGITS + " " * MAX_FILE_BYTES)
    with pytest.raises(CylinderError, match="larger than the limit of 1,048,576 bytes"):
        load_layout(tmp_path / "big.txt")


def test_a_start_with_no_way_out_is_named():
    walled_in = DIGITS[:45] + "F" + DIGITS[46:]
    with pytest.raises(CylinderError, match=r"no way out from cell 45 \(row 5, column 0"):
        gymnasium.make("Cylinder/Maze-v0", maze=walled_in)


def gives_a_maze_or_our_error(content):
    with contextlib.suppress(CylinderError):
        assert len(read_layout(content).digits) == 81


@settings(max_examples=400)
@given(st.binary(max_size=300) | st.text('0129AFR EM*[]+-|,;.\n"', max_size=200).map(str.encode))
def test_arbitrary_bytes_give_a_maze_or_our_error(content):
    gives_a_maze_or_our_error(content)


@settings(max_examples=1000)
@given(choices=st.data())
def test_damaged_files_give_a_maze_or_our_error(data, choices):
    sound = [(data / "mazes" / name).read_bytes() for name in SAMPLES]
    sound += [text.encode() for text in TEXTS.values()]
    content = sound[choices.draw(st.integers(0, len(sound) - 1))]
    first = choices.draw(st.integers(0, len(content)))
    length = choices.draw(st.sampled_from([0, 1, 2, 10, 40, 10_000]))
    patch = choices.draw(st.binary(max_size=3) | st.text("0F*+|\n ,", max_size=3).map(str.encode))
    gives_a_maze_or_our_error(content[:first] + patch + content[first + length :])
