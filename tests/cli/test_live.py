"""A recording in progress, and output on a terminal."""

import json
import os
import subprocess

import pytest
from recording import MIB, VRAMWHY, bytes_of, stored, vramwhy, wait_for
from terminal import Terminal


def buffers_now(path):
    result = vramwhy("report", path, "--at", "end", "--format", "json")
    processes = json.loads(result.stdout)["processes"] if result.returncode == 0 else []
    return sum(bytes_of(space, "buffer") for process in processes for space in process["spaces"]) // MIB


def test_a_service_can_be_examined_twice_without_stopping_it(service, tmp_path):
    path, copy = tmp_path / "live.vramwhy", tmp_path / "earlier.vramwhy"
    server = service("-o", path)
    server.take(100)
    wait_for(lambda: buffers_now(path) == 100)
    copy.write_bytes(path.read_bytes())
    server.take(50)
    wait_for(lambda: buffers_now(path) == 150)
    assert "is still running" in vramwhy("report", path).stdout
    assert "+50" in vramwhy("diff", f"{copy}@end", f"{path}@end").stdout
    assert vramwhy("check", path, "--max-gpu", "4G").returncode == 0
    assert vramwhy("check", path, "--max-gpu", "120M").returncode == 1
    assert "cut short" in vramwhy("check", copy).stdout


def test_two_runs_cannot_share_a_trace(service, tmp_path):
    path = tmp_path / "live.vramwhy"
    service("-o", path).take(100)
    second = vramwhy("run", "-o", path, "--", "true")
    assert second.returncode == 125
    assert "%r" in second.stderr
    wait_for(lambda: buffers_now(path) == 100)


@pytest.mark.parametrize("ending", ["q", "\x03", "the run ends"])
def test_top_follows_a_recording_and_restores_the_terminal(service, tmp_path, ending):
    path = tmp_path / "live.vramwhy"
    server = service("-o", path)
    server.take(100)
    wait_for(lambda: buffers_now(path) == 100)
    top = Terminal("top", path)
    top.read_until("your buffers")
    server.take(778)
    top.read_until("+778")
    server.stop() if ending == "the run ends" else os.write(top.master, ending.encode())
    assert ("exited after" in top.finish().split("\x1b[?1049l")[1]) == (ending == "the run ends")


def test_top_prints_once_into_a_pipe(service, tmp_path):
    path = tmp_path / "live.vramwhy"
    service("-o", path).take(100)
    wait_for(lambda: buffers_now(path) == 100)
    text = vramwhy("top", path).stdout
    assert "GPU 0 at present" in text
    assert "\x1b" not in text


def test_run_keeps_metrics_current(service, tmp_path):
    metrics = tmp_path / "metrics/app.prom"
    assert vramwhy("run", "--prometheus", metrics, "--", "true", cwd=tmp_path).returncode == 125
    metrics.parent.mkdir()
    server = service("-o", tmp_path / "live.vramwhy", "--prometheus", metrics)
    for taken, held in ((100, 100), (50, 150)):
        server.take(taken)
        line = f'kind="buffer",owner="growth"}} {held * MIB}'
        wait_for(lambda line=line: metrics.exists() and line in metrics.read_text())
    assert 'program="growth"} 1\n' in metrics.read_text()
    server.stop()
    assert 'program="growth"} 1\n' not in metrics.read_text()
    assert os.listdir(metrics.parent) == ["app.prom"]


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_text_fits_the_terminal_and_loses_no_word(columns):
    text = (
        Terminal("report", stored("resnet-leaky"), columns=columns, NO_COLOR="1")
        .finish()
        .split("\r\x1b[K")[-1]
    )
    assert max(map(len, text.splitlines())) <= columns
    assert text.split() == vramwhy("report", stored("resnet-leaky")).stdout.split()


def test_colour_is_for_terminals_only():
    assert "\x1b[1;31mLEAK" in Terminal("report", stored("leak-events")).finish()
    assert "\x1b" not in Terminal("report", stored("leak-events"), TERM="dumb").finish()
    assert "\x1b" not in vramwhy("report", stored("leak-events")).stdout


def test_a_closed_pipe_is_no_error_worth_a_message():
    command = f"{VRAMWHY} report {stored('resnet-leaky')} --format json | head -1"
    result = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("{\n", "")


def test_slow_work_shows_progress(tmp_path):
    os.mkfifo(slow := tmp_path / "slow")
    terminal = Terminal("report", stored("demo"), slow)
    terminal.read_until("reading: 1 of 2")
    slow.write_bytes(stored("demo").read_bytes())
    assert "deblur" in terminal.finish()
