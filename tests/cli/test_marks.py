import pytest
from recording import BUILD, EMULATOR, MIB, bytes_of, only_at, run

pytestmark = pytest.mark.emulable

needs_nvtx = pytest.mark.skipif(
    not run(*EMULATOR, BUILD / "tests/marks", "nvtx").stdout, reason="built without NVTX's header"
)


def change_of(stage, space):
    return next(change for change in stage["spaces"] if change["name"] == space)


def added(stage, space):
    return change_of(stage, space)["added_bytes"]


def assert_heap_grew(stage, size):
    owners = {entry["owner"]: entry["bytes"] for entry in change_of(stage, "host")["owners"]}
    assert owners["your heap"] == pytest.approx(size, abs=MIB / 16)
    assert added(stage, "host") == pytest.approx(size, abs=MIB)


def test_a_helper_that_asks_for_free_memory_gives_a_stage_for_each_caller(recorded):
    stages = recorded("marks", "queries").process()["stages"]
    assert added(only_at(stages, "after-context"), "gpu:0") == 120 * MIB
    assert added(only_at(stages, "after-buffers"), "gpu:0") == 40 * MIB
    assert_heap_grew(only_at(stages, "after-buffers"), 16 * MIB)


def test_a_stage_includes_what_came_after_the_last_periodic_reading(recorded):
    assert_heap_grew(only_at(recorded("marks", "pauses").process()["stages"], "after-pause"), 16 * MIB)


def test_iterations_are_the_outermost_mark_that_repeats(recorded):
    recording = recorded("marks", "nested")
    assert recording.process()["iterations"] == 10
    assert recording.leaks()[0]["bytes_per_iteration"] == MIB


def test_a_long_run_of_marks_stays_small_and_keeps_its_rate(recorded):
    recording = recorded("marks", "many")
    assert recording.path.stat().st_size < 2 * MIB
    assert recording.process()["iterations"] == pytest.approx(200_000, rel=0.001)
    low, high = recording.leaks()[0]["bytes_per_iteration_interval"]
    assert low <= 64 * 1.1
    assert high >= 64 * 0.9


def test_a_report_can_be_at_a_marks_nth_time(recorded):
    assert (
        bytes_of(recorded("corpus", "leak-buffer", "marked").space("iteration#3"), "buffer") == 1196_000_000
    )


@needs_nvtx
def test_nvtx_ranges_are_stages_and_iterations(recorded):
    recording = recorded("marks", "nvtx")
    assert recording.stdout == run(*EMULATOR, BUILD / "tests/marks", "nvtx").stdout
    stages = {stage["name"]: stage for stage in recording.process()["stages"]}
    assert_heap_grew(stages["load"], 16 * MIB)
    assert "loaded" in stages
    assert recording.leaks()[0]["bytes_per_iteration"] == MIB


def test_another_nvtx_tool_is_left_in_place(recorded):
    tool = {"NVTX_INJECTION64_PATH": "/opt/libtool.so"}
    assert recorded("printenv", *tool, **tool).stdout == "/opt/libtool.so\n"
    recording = recorded("marks", "queries", **tool)
    assert "left to /opt/libtool.so" in recording.blind_spots()
