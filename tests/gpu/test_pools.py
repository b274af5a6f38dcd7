"""PyTorch's and CuPy's pools, on a real GPU."""

import pytest
from recording import MIB, is_at, only_at, rows_of

WORKLOADS = ["resnet", "generate", "compile", "cupy"]


@pytest.mark.parametrize("name", ["torch-pool", "torch-expandable", "torch-async", "cupy"])
def test_live_and_reserved_bytes_are_the_frameworks_own(real, name):
    recording = real(name)
    figures = recording.printed("pool")
    assert figures
    for mark, expected in figures.items():
        (pool,) = recording.space(mark)["pools"]
        assert [pool["live_bytes"], pool["reserved_bytes"]] == expected, mark


def test_tensors_have_their_line_and_the_backward_pass_its_label(real):
    tensors = rows_of(real("torch-pool").space("backward"), "tensor")
    assert sum(row["bytes"] for row in tensors if is_at(row, "weights")) > 40 * MIB
    assert any(row["call"] == "backward pass" for row in tensors)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_healthy_loop_has_no_leak_and_reconciles(real, workload):
    recording = real(f"{workload}-healthy")
    assert recording.leaks() == []
    meter = recording.space()["meter"]
    assert meter["ledger_bytes"] == pytest.approx(meter["bytes"], abs=2 * MIB)


def test_keeping_a_few_kilobytes_of_tokens_is_no_alarm(real):
    assert real("generate-leaky").leaks() == []


@pytest.mark.parametrize("workload", [name for name in WORKLOADS if name != "generate"])
def test_keeping_a_tensor_each_step_is_the_first_finding(real, workload):
    first = real(f"{workload}-leaky").report()["findings"][0]
    assert (first["rule"], first["verdict"]) == ("kept-tensors", "leak")
    assert is_at(first, workload)


def test_out_of_memory_shows_the_request_and_the_holders(real):
    finding = only_at(real("torch-oom").findings("out-of-memory"), "request")
    assert finding["bytes"] == 8192 * MIB
    assert finding["details"][0].startswith("1,024 MiB in PyTorch tensors")


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("torch-cycles", "reference-cycle"),
        ("torch-pinned", "pinned-rounding"),
        ("torch-idle-context", "idle-context"),
        ("jax", "preallocation"),
    ],
)
def test_a_common_mistake_is_named(real, name, rule):
    assert real(name).findings(rule)
