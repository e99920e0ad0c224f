"""`play`, through a real pseudo-terminal and through a pipe."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from cylinder_envs import read_episodes

termios = pytest.importorskip("termios")
fdpexpect = pytest.importorskip("pexpect.fdpexpect")

COMMAND = [sys.executable, "-m", "cylinder_agents.cli", "play"]
UP, RIGHT = "\x1b[A", "\x1bOC"


@contextmanager
def terminal(*arguments):
    """The game on a new terminal, which must be as it was once the game is over."""
    ours, its = os.openpty()
    before = termios.tcgetattr(its)
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        **dict.fromkeys(["stdin", "stdout", "stderr"], its),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as game:
        try:
            screen = fdpexpect.fdspawn(ours, encoding="utf-8", timeout=60)
            screen.expect("Q quit")
            assert not termios.tcgetattr(its)[3] & (termios.ECHO | termios.ICANON)
            yield screen, game
            game.wait(timeout=60)
        finally:
            game.kill()
    assert termios.tcgetattr(its) == before
    os.close(ours), os.close(its)


def test_the_ladder_with_undo_a_hint_and_a_recording(tmp_path):
    with terminal("LadderClassic-v0", "--record", tmp_path / "a", "--name", "Me") as (screen, game):
        for keys, answer in [("2", "X 2033.4255"), ("U", "X 2222.2222"), ("9xh", "Hint: 4.")]:
            screen.send(keys)
            screen.expect_exact(answer)
        screen.send("4414231")
        screen.expect_exact("You won in 7 moves (hints: 1, undos: 1)")
        screen.expect_exact("Perfect play takes 6 from 2222.2222")
    (episode,) = read_episodes(tmp_path / "a")
    assert (game.returncode, episode.player) == (0, "Me, with help")
    assert episode.trail.actions == [4, 4, 1, 4, 2, 3, 1]


def test_the_maze_takes_arrows_and_shows_the_map_only_at_the_end():
    with terminal("Maze-v0", "--start", 6) as (screen, _):
        screen.send("\x1b[5~" + RIGHT + "h8")  # Page Up is not key 5
        screen.expect_exact("Hint: 8 (right)")
        assert "+---" not in screen.before
        screen.send(UP)
        screen.expect_exact("OUT IN 3 MOVES")
        screen.expect_exact("+---")


@pytest.mark.parametrize("how", ["q", "\x04", signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_any_exit_restores_the_terminal_and_keeps_the_game(tmp_path, how):
    with terminal("Maze-v0", "--start", 45, "--record", tmp_path / "a") as (screen, game):
        screen.send("6")
        screen.expect("Q quit")
        screen.send(how) if isinstance(how, str) else game.send_signal(how)
    assert [episode.trail.actions for episode in read_episodes(tmp_path / "a")] == [[1]]


@pytest.mark.parametrize(
    ("arguments", "keys", "expected"),
    [
        (["LadderClassic-v0"], "4 1 4\r\n2,3,1\n", "You won in 6 moves."),
        (["Ladder-v0", "--set", "speed_sum=20", "--seed", "1"], "0", "You stopped after 1 move."),
        (["MazeClassic-v0", "--start", "45"], "777777", "Perfect play takes 6 from 45"),
    ],
)
def test_piped_keys(arguments, keys, expected):
    printed = subprocess.check_output([*COMMAND, *arguments], input=keys, text=True)
    assert expected in printed
    assert "\x1b" not in printed
