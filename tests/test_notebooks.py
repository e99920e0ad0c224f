"""What a notebook's user gets: results and errors in cells, and the two lessons."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from cylinder_agents import diagnose, evaluate, export, record, render, solve
from cylinder_envs import CylinderError, read_episodes

ROOT = Path(__file__).parents[1]
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_results_display_in_a_cell_and_names_stay_text(open_page, tmp_path):
    def shown(result):
        Path("cell.html").write_text(f"<meta charset=utf-8>{result._repr_html_()}", "utf-8")
        return open_page(tmp_path / "cell.html")

    def player(seen):
        return np.full(len(seen), 2)

    player.__name__ = HOSTILE
    assert "7.5000" in shown(evaluate("MazeClassic-v0", player)).inner_text("table")
    assert "4 1 4 2 3 1" in shown(solve("LadderClassic-v0")).inner_text("table")
    found = diagnose("MazeClassic-v0", "optimal", gamma=0.9)
    assert "optimal on MazeClassic-v0" in shown(found).frames[1].inner_text("h1")

    record("MazeClassic-v0", "omniscient", "a.jsonl", start=18)
    fields = json.loads(Path("a.jsonl").read_bytes())
    Path("a.jsonl").write_text(json.dumps(fields | {"player": HOSTILE}))
    page = shown(next(read_episodes("a.jsonl")))
    assert (page.locator("svg").count(), page.inner_text("b").startswith(HOSTILE)) == (4, True)
    review = shown(render("a.jsonl")).frames[1]
    review.click("#forward")
    assert review.inner_text(".verdict").startswith("Move 2")


def test_render_and_export_write_what_the_commands_do(cli):
    record("Maze-v0", "wall-follower", "a.jsonl", max_episode_steps=3)
    cli("render", "a.jsonl", "--out", "b.png", "--moves", "0,3")
    assert render("a.jsonl", "a.png", moves="0,3").read_bytes() == Path("b.png").read_bytes()
    cli("export", "a.jsonl", "--out", "b.npz", "--flat", "--set", "reward=sparse")
    done = export("a.jsonl", flat=True, reward="sparse")
    with np.load(done.out) as ours, np.load("b.npz") as theirs:
        np.testing.assert_equal(dict(ours), dict(theirs))
    assert (done.out.name, done.steps) == ("a.npz", 3)


def test_an_error_shows_only_its_message_and_the_users_own_lines():
    def shown(call, *arguments):
        with pytest.raises(CylinderError) as error:
            call(*arguments)
        return "\n".join(error.value._render_traceback_()), f"CylinderError: {error.value}"

    for bad in ((solve, "Laddr-v0"), (render, "missing.jsonl"), (evaluate, "Frozen-v1", "random")):
        text, message = shown(*bad)
        assert text == message

    def one_at_a_time(seen):
        return int(seen.reshape(28)[0])

    text, message = shown(evaluate, "LadderTiny-v0", one_at_a_time)
    assert text.endswith(message)
    assert "in one_at_a_time\n    return int(seen.reshape(28)[0])" in text
    assert text.count('File "') == 1


# For each lesson, what its text says: as it stands, and after each exercise's change.
CLAIMS = {
    "value-iteration": {
        "": """
            assert errors[longest - 1] < 1e-9 < errors[longest - 2]
            assert score.exact and score.ratio < 1.01
            assert (early.verdict, len(early.at_fault)) == ("undertrained", 2)
            usual_ratio = score.ratio
        """,
        "FIRST_GUESS = 100.0": """
            assert errors[-1] > 1 and (np.divide(errors[1:], errors[:-1]) <= 0.9).all()
        """,
        "STEP_SIZE = 0.05": """
            above = q[truth.indices()] - truth.action_values()
            assert (above > 0.1).mean() > 0.2 and above.min() > -1e-9
            assert score.ratio > usual_ratio + 0.01
        """,
        "EXPLORATION = 0.0": "assert score.ratio < 1.01",
    },
    "diagnose-your-dqn": {
        "": """
            from cylinder_agents import score as score_of

            assert score.ratio < 1.05
            assert list(checked.faults) == found.suspects == FAULTS
            assert abs(found.fitted_gamma - 0.64) < 0.03 and abs(found.win_error) < 0.1
            assert found.visited.overestimation > 0
            assert abs(lost.estimate + 1) < 0.3 and lost.stuck > 0.1 and len(starts) == 4
            games = score_of("worst.jsonl").by_start
            assert (games.moves > games.reference_moves).all()
        """,
        "FAULTS = []": """
            assert (checked.verdict, found.suspects) == ("pass", [])
            assert abs(found.fitted_gamma - 0.8) < 0.03
        """,
        'FAULTS = ["timeout-as-ending"]': """
            assert list(checked.faults) == FAULTS
            assert found.verdict == "undertrained" and "critic" in found.at_fault
        """,
    },
}


def cells_of(lesson):
    cells = json.loads((ROOT / "notebooks" / f"{lesson}.ipynb").read_bytes())["cells"]
    return [(cell["cell_type"], "".join(cell["source"])) for cell in cells]


def exercises_of(lesson):
    """Each one's change, with the code from the line that it changes down to the exercise."""
    code = []
    for kind, source in cells_of(lesson):
        code += [source] * (kind == "code")
        for change in re.findall(r"\*\*Exercise \d+\.\*\*.*?`(.*?)`", source):
            line = re.compile(rf"^{change.split()[0]} = .*", re.MULTILINE)
            (first,) = (place for place, cell in enumerate(code) if line.search(cell))
            yield change, [line.sub(change, code[first]), *code[first + 1 :]]


def test_every_exercise_has_its_claims_and_no_lesson_asserts():
    assert {path.stem for path in (ROOT / "notebooks").glob("*.ipynb")} == CLAIMS.keys()
    for lesson, claims in CLAIMS.items():
        assert ["", *dict(exercises_of(lesson))] == list(claims)
        assert not any("assert" in source for _, source in cells_of(lesson))


@pytest.fixture(scope="module")
def run_cells(tmp_path_factory):
    """Runs cells in the one kernel that these tests share, and gives their outputs."""
    import nbclient
    import nbformat

    folder, book = tmp_path_factory.mktemp("clone"), nbformat.v4.new_notebook()
    shutil.copytree(ROOT / "docs" / "examples", folder / "docs" / "examples")
    (folder / "notebooks").mkdir()
    client = nbclient.NotebookClient(book)

    def run(*sources, may_fail=False):
        client.allow_errors, first = may_fail, len(book.cells)
        for place, source in enumerate(sources, first):
            book.cells.append(nbformat.v4.new_code_cell(source))
            client.execute_cell(book.cells[place], place)
        return [output for cell in book.cells[first:] for output in cell.outputs]

    with pytest.MonkeyPatch.context() as patch:
        for name in ("JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
            patch.setenv(name, str(folder / name))
        with client.setup_kernel(cwd=folder / "notebooks"):
            yield run
    nbformat.write(book, folder / "as-run.ipynb")  # to look at when a test fails


@pytest.mark.heavy
@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("lesson", CLAIMS)
def test_a_lesson_and_its_exercises_give_what_the_text_says(run_cells, lesson):
    code = [source for kind, source in cells_of(lesson) if kind == "code"]
    outputs = run_cells("%reset -f", *code, CLAIMS[lesson][""])
    assert {"text/html", "image/png"} <= {kind for o in outputs for kind in o.get("data", ())}
    for change, cells in exercises_of(lesson):
        run_cells(*cells, CLAIMS[lesson][change])


@pytest.mark.heavy
@pytest.mark.filterwarnings("default")
def test_a_kernel_shows_the_short_errors(run_cells):
    mine = "def mine(seen):\n    return int(seen.reshape(28)[0])"
    calls = 'evaluate("Laddr-v0", "optimal")', 'evaluate("LadderTiny-v0", mine)'
    run_cells("from cylinder_agents import evaluate", mine)
    bad_input, failure = run_cells(*calls, may_fail=True)
    assert bad_input.traceback == [f"CylinderError: {bad_input.evalue}"]
    assert "line 2, in mine\n    return int(seen.reshape(28)[0])" in "".join(failure.traceback)
