import sys

import pytest
from recording import BUILD, MIB, is_at, only_at


@pytest.mark.parametrize(
    ("scenario", "each", "release"),
    [
        ("handles", 32 * MIB, "cublasDestroy"),
        ("streams", MIB / 2, "cuStreamDestroy"),
        ("contexts", 120 * MIB, "cuCtxDestroy"),
    ],
)
def test_a_leaked_object_is_one_finding_with_all_that_it_holds(recorded, scenario, each, release):
    recording = recorded("growth", scenario, "marked")
    (leak,) = recording.leaks()
    assert is_at(leak, scenario)
    assert (leak["rule"], leak["space"]) == ("missing-release", "gpu:0")
    assert leak["bytes_per_iteration"] == pytest.approx(each, rel=0.1)
    assert leak["objects_per_iteration"] == pytest.approx(1)
    assert leak["seconds_until_full"] > 0
    assert f"Call {release} " in leak["fix"]


@pytest.mark.parametrize(
    ("program", "scenario", "line", "rule"),
    [
        ("corpus", "leak-in-library", "leak-in-library", "library-leak"),
        ("growth", "host-library", "host-library", "library-leak"),
        ("growth", "library-call", "library-call", "library-leak"),
        ("growth", "unclosed-sessions", "unclosed", "missing-release"),
    ],
)
def test_a_librarys_leak_is_told_from_its_callers(recorded, program, scenario, line, rule):
    (leak,) = recorded(program, scenario, "marked").leaks()
    assert is_at(leak, line)
    assert (leak["rule"], leak["owner"]) == (rule, "libvendor.so")


def test_a_leak_on_a_librarys_thread_names_the_line_that_started_it(recorded):
    assert only_at(recorded("growth", "library-thread").leaks(), "library-thread")["owner"] == "libvendor.so"


@pytest.mark.parametrize(
    ("scenario", "rule", "line", "verdict", "size"),
    [
        ("extra-context", "extra-context", "extra", "one-time", 240 * MIB),
        ("idle-context", "idle-context", "context", "idle", 120 * MIB),
        ("spike", "spike", "spike", "spike", 1024 * MIB),
        ("rounding", "rounding", "rounding", "idle", 60 * MIB - 30),
        ("out-of-memory", "out-of-memory", "request", "spike", 2000 * MIB),
    ],
)
def test_a_cause_is_the_first_finding(recorded, scenario, rule, line, verdict, size):
    first = recorded("growth", scenario).report()["findings"][0]
    assert (first["rule"], first["verdict"], first["bytes"]) == (rule, verdict, size)
    assert is_at(first, line)


def test_out_of_memory_lists_the_holders(recorded):
    (finding,) = recorded("growth", "out-of-memory").findings("out-of-memory")
    assert finding["details"][0].startswith("7,000 MiB in your buffers")


def test_a_retry_that_succeeds_is_not_out_of_memory(recorded):
    assert recorded("growth", "retry").findings("out-of-memory") == []


def test_one_time_costs_are_named(recorded):
    recording = recorded("linked", "basic")
    assert "kernel deblur" in only_at(recording.findings("local-memory"), "launch")["summary"]
    assert only_at(recording.findings("library-startup"), "cublas")["bytes"] == 32 * MIB
    assert only_at(recording.findings("managed-memory"), "managed")["bytes"] == 64 * MIB


def test_no_leak_states_what_the_run_could_have_shown(recorded):
    assert "No leak. This run would have shown" in recorded("corpus", "noise").stderr
    assert "too short" in recorded("true").stderr


def test_no_leak_names_what_it_took_for_loading(recorded, tmp_path):
    (tmp_path / "job.py").write_text(
        "kept = []\n"
        "for _ in range(100):\n"
        "    for _ in range(3): bytearray(300_000)\n"
        "    kept.append(bytearray(400_000))\n"
        "for _ in range(5000): bytearray(300_000)\n"
    )
    recording = recorded(sys.executable, tmp_path / "job.py")
    assert recording.leaks() == []
    assert "But job.py:4 gathered 38 MiB" in " ".join(recording.stderr.split())


def test_a_result_that_is_written_out_in_the_end_is_no_leak(recorded, tmp_path):
    (tmp_path / "job.py").write_text(
        "parts = []\n"
        "for _ in range(100):\n"
        "    parts.append(bytes(bytearray(400_000)))\n"
        "open('/dev/null', 'wb').writelines(parts)\n"
    )
    recording = recorded(sys.executable, tmp_path / "job.py")
    assert recording.leaks() == []
    assert recording.findings("growth")[0]["fix"].startswith("Write each part")


def test_a_buffer_that_is_quickly_copied_into_larger_ones_is_a_leak(recorded, tmp_path):
    (tmp_path / "job.py").write_text("log = b''\nfor _ in range(400):\n    log = log + bytes(40_000)\n")
    (leak,) = recorded(sys.executable, tmp_path / "job.py").leaks()
    assert (leak["site"]["line"], leak["bytes"]) == (3, pytest.approx(16e6, rel=0.25))


def test_a_slow_shutdown_of_python_is_not_work_that_used_a_leak(recorded, tmp_path):
    # The last item goes first. The other computes as it goes, and allocates nothing.
    (tmp_path / "job.py").write_text(
        "import functools, itertools\n"
        "class Slow: __del__ = functools.partial(all, itertools.repeat(1, 200_000_000))\n"
        "kept = [Slow()]\n"
        "for _ in range(100): kept.append(bytearray(400_000))\n"
    )
    assert [leak["site"]["line"] for leak in recorded(sys.executable, tmp_path / "job.py").leaks()] == [4]


def test_after_lost_events_nothing_is_called_a_leak(recorded):
    recording = recorded("linked", "outlive-collector", 19)
    assert recording.leaks() == []
    assert "No leak" not in recording.stderr


def test_the_default_report_fits_a_screen(recorded):
    assert len(recorded("linked", "basic").stderr.splitlines()) <= 50


@pytest.mark.parametrize(("devices", "verdict"), [(1, "inconclusive"), (0, "leak")])
def test_a_tool_that_a_gpu_program_ran_to_its_end_is_no_certain_leak(recorded, devices, verdict):
    script = f"""\
import ctypes, subprocess
for device in range({devices}):
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), device)
subprocess.run(["{BUILD}/tests/corpus", "leak-malloc"])
"""
    findings = recorded(sys.executable, "-c", script).findings("missing-release")
    assert only_at(findings, "leak-malloc")["verdict"] == verdict
