"""Each page's examples of the command, run in order as a reader would, on small budgets."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cylinder_envs.registry import make_game

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SUITES = ROOT / "configs" / "suites"
# Of two values for a flag, the last counts.
BUDGETS = {
    "train": "--steps 512",
    "tune": "--steps 512 --trials 1",
    "evaluate": "--episodes 20",
    "diagnose": "--episodes 20",
}
POLICIES = """
def action_values(observations):
    return observations[:, :4]

class Policy:
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return observation.argmax(axis=1) % 5, None
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """Less the one that needs RL Zoo's output, which test_other_tools.py scores."""
    found = re.findall(r"^(?:echo (\w+) \| )?cylinder-gym (.*)", "".join(blocks(page, "sh")), re.M)
    return [(typed, line) for typed, line in found if "logs/" not in line]


def within_budget(arguments):
    name, *rest = arguments
    if name != "benchmark" or rest[0].endswith(".toml"):
        return arguments + BUDGETS.get(name, "").split()
    shipped = "default" if rest[0].startswith("--") else rest.pop(0)
    small = 'agents = [{ agent = "greedy", episodes = 20 }]'
    suite = (SUITES / f"{shipped}.toml").read_text(encoding="utf-8").partition("agents = ")[0]
    Path("small.toml").write_text(suite + small, encoding="utf-8")
    return [name, "small.toml", *rest]


def bring_the_readers_files(page, data):
    shutil.copy(ROOT / "docs" / "examples" / "jugs.py", ".")
    shutil.copy(data / "mazes" / "sample-1k.z81", "maze-k.z81")
    digits = [str(int(digit, 16)) for digit in make_game("Maze-v0").options["maze"]]
    Path("mine.csv").write_text("\n".join(",".join(digits[i : i + 9]) for i in range(0, 81, 9)))
    for module in ("my_module", "student-01", "student-02"):
        Path(f"{module}.py").write_text(POLICIES)
    for name in ("my-config.toml", "class.toml"):
        Path(name).write_text("".join(blocks(page, "toml")[:1]), encoding="utf-8")


@pytest.mark.heavy
@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.stem)
def test_a_pages_commands_run(page, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    bring_the_readers_files(page, data)
    for typed, line in commands(page):
        arguments = within_budget(shlex.split(line, comments=True))
        command = [sys.executable, "-m", "cylinder_agents.cli", *arguments]
        done = subprocess.run(command, input=typed or "hq", capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
