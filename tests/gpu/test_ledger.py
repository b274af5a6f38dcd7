"""The GPU ledger, against figures that each program read from NVML itself."""

import pytest
from recording import MIB, bytes_of, is_at, only_at, rows_of
from scenarios import STEP_SCENARIOS

FRAMEWORKS = ["resnet-steps", "torch-nccl", "jax", "cupy", "torch-expandable", "torch-async"]


@pytest.mark.parametrize("name", [*STEP_SCENARIOS, "nccl", "shared-runtime", "eager", *FRAMEWORKS])
def test_the_ledger_equals_nvml_at_every_step_and_nearly_all_has_an_owner(real, name):
    recording = real(name)
    steps = recording.printed("step")
    assert len(steps) >= 2
    for step, (nvml,) in steps.items():
        space = recording.space(step)
        assert space["total_bytes"] == pytest.approx(nvml, abs=2 * MIB), step
        owned = sum(row["bytes"] for row in space["rows"] if row["owner"] and row["kind"] != "driver")
        assert owned >= 0.99 * space["total_bytes"], step
    meter = recording.space()["meter"]
    assert meter["ledger_bytes"] == pytest.approx(meter["bytes"], abs=2 * MIB)


@pytest.mark.parametrize(
    ("name", "step", "kinds"),
    [
        ("contexts", "context", {"context", "local-memory"}),
        ("contexts", "extra-context", {"context", "local-memory"}),
        ("contexts", "reset", {"context", "local-memory", "buffer", "slack"}),
        ("buffers", "small-buffer", {"buffer", "slack"}),
        ("buffers", "large-buffer", {"buffer", "slack"}),
        ("buffers", "array", {"array", "slack"}),
        ("kernels", "first-launch", {"local-memory", "kernel-code"}),
        ("kernels", "large-frame", {"local-memory"}),
        ("kernels", "stack-1k", {"local-memory"}),
        ("kernels", "stack-0", {"local-memory"}),
        ("kernels", "device-malloc", {"device-heap", "local-memory"}),
        ("streams", "streams", {"stream"}),
        ("cublas", "created", {"library-state", "kernel-code"}),
        ("cublas", "destroyed", {"library-state"}),
        ("cudnn", "created", {"library-state", "kernel-code"}),
        ("pool", "allocated", {"buffer", "idle-pool"}),
        ("pool", "synchronised", {"idle-pool"}),
        ("virtual", "created", {"buffer"}),
        ("virtual", "unmapped", {"buffer"}),
        ("graphs", "graphs", {"graph"}),
        ("nccl", "all-reduce", {"library-state", "kernel-code", "local-memory"}),
    ],
)
def test_each_steps_change_lands_in_its_own_kind_of_row(real, name, step, kinds):
    recording = real(name)
    steps = list(recording.printed("step"))
    before, after = recording.space(steps[steps.index(step) - 1]), recording.space(step)
    all_kinds = {row["kind"] for row in before["rows"] + after["rows"]}
    changed = {kind for kind in all_kinds if bytes_of(after, kind) != bytes_of(before, kind)}
    assert changed
    assert changed <= kinds


@pytest.mark.parametrize("name", ["kernels", "shared-runtime"])
def test_a_large_frame_is_named_as_the_cause_of_local_memory(real, name):
    (row,) = rows_of(real(name).space("later-launch"), "local-memory")
    assert row["subject"] == "large_frame"
    assert row["bytes"] > 1024 * MIB


def test_buffers_are_charged_their_size_on_their_line(real):
    recording = real("buffers")
    assert only_at(rows_of(recording.space("failures"), "buffer"), "large-buffer")["bytes"] == 100 * MIB + 5
    assert only_at(recording.space()["rows"], "brief-peak")["bytes"] == 2048 * MIB
    assert only_at(recording.process()["failures"], "too-large")["out_of_memory"]
    assert only_at(rows_of(recording.space("pinned", "host"), "pinned"), "pinned")["bytes"] == 32 * MIB


def test_what_nvml_omits_is_beside_the_total(real):
    assert bytes_of(real("buffers").space("managed"), "managed", "beside") == 64 * MIB
    sharing = real("sharing")
    assert bytes_of(sharing.space("only-exported"), "exported", "beside") == 64 * MIB
    assert sharing.space("closed")["beside"] == []
    importer = sharing.report("opened")["processes"][-1]["spaces"][0]
    assert bytes_of(importer, "imported", "beside") == 48 * MIB


def test_library_handles_are_objects(real):
    calls = {objects["call"] for objects in real("solvers").process()["objects"]}
    assert {"cufftPlan2d", "cusolverDnCreate", "cusparseCreate"} <= calls


def test_eager_loads_are_visible_with_their_owners(real):
    loaded = [
        held for held in real("eager").process()["objects"] if held["kind"] in ("module", "kernel library")
    ]
    assert any(held["owner"].startswith("libcublas") for held in loaded)


def test_a_killed_program_reports_what_it_held(real):
    recording = real("killed")
    assert recording.process()["exit"] == {"signal": 9}
    assert any(
        is_at(row, "held-at-kill") and row["bytes"] == 300 * MIB for row in recording.space("end")["rows"]
    )


def test_without_the_ioctls_the_total_still_follows_nvml(real):
    recording = real("undecoded")
    assert recording.space("large-buffer")["total_bytes"] == recording.printed("step")["large-buffer"][0]
    assert "cannot be decoded" in recording.blind_spots()


@pytest.mark.parametrize("name", ["delicate", "graphs"])
def test_results_are_the_same_as_without_vramwhy(real, name):
    recording = real(name)
    assert recording.process()["exit"] == {"code": 0}
    assert recording.stdout == recording.path.with_suffix(".bare").read_text()
