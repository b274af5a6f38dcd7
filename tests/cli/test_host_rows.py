import ctypes.util

import pytest
from recording import BUILD, MIB, bytes_of, is_at, only_at, rows_of, run

HEAP_CALLS = [
    "malloc",
    "calloc",
    "realloc",
    "aligned_alloc",
    "memalign",
    "posix_memalign",
    "new",
    "nothrow",
    "aligned-new",
]
ALLOCATORS = {
    "glibc": "",
    **{name: ctypes.util.find_library(name) for name in ("jemalloc", "tcmalloc_minimal")},
}


def about(size):
    return pytest.approx(size, abs=64 << 10)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_the_live_heap_is_listed_by_line_over_any_allocator(recorded, allocator):
    host = recorded("host", "heap", LD_PRELOAD=ALLOCATORS[allocator]).space("held", "host")
    heap = [row for row in rows_of(host, "heap") if row["bytes"] > 4096 or row["allocated_bytes"] > MIB]
    for call in HEAP_CALLS:
        assert only_at(heap, call)["bytes"] == about(8 * MIB), call
    assert not any(is_at(row, "deleted") for row in heap)
    small = only_at(heap, "small")
    assert small["estimated"]
    assert small["bytes"] == pytest.approx(200_000 * 160, rel=0.35)
    untouched = only_at(heap, "untouched")
    assert untouched["allocated_bytes"] == 256 * MIB
    assert untouched["bytes"] <= 10 * MIB
    assert abs(host["unexplained_bytes"]) < host["total_bytes"] / 10


def test_mappings_shared_memory_stacks_and_files_have_their_rows(recorded):
    host = recorded("host", "mappings").space("held", "host")
    mappings = rows_of(host, "anonymous")
    assert only_at(mappings, "mmap")["bytes"] == 16 * MIB
    for call in ("mremap", "syscall", "sbrk"):
        assert only_at(mappings, call)["bytes"] == about(8 * MIB), call
    assert only_at(rows_of(host, "shared-memory"), "shared")["bytes"] == 8 * MIB
    assert bytes_of(host, "stack") >= 4 * MIB
    assert "libc.so.6" in [row["owner"] for row in rows_of(host, "file")]
    assert 0 < bytes_of(host, "recorder") < 16 * MIB
    assert abs(host["unexplained_bytes"]) < MIB


@pytest.mark.parametrize(
    "heap",
    [(4096, 65536, 20), (64, 2048, 3), (16, 120, 1000), (200, 600, 2), (4096, 65536, 20, "thread")],
    ids=["large", "mixed", "fast-bins", "fragmented", "thread"],
)
def test_what_is_called_trimmable_is_what_a_trim_returns(recorded, heap):
    recording = recorded("host", "trim", *heap)
    host = recording.space("freed", "host")
    returned = int(recording.stdout)
    print(f"predicted {host['host']['trimmable_bytes'] / MIB:.1f} MiB, returned {returned / MIB:.1f}")
    assert host["host"]["trimmable_bytes"] == pytest.approx(returned, rel=0.05, abs=2 * MIB)
    assert bytes_of(host, "free-heap") > 60 * MIB


@pytest.mark.parametrize(
    ("heap", "advice"), [((4096, 65536, 20), "it would return"), ((200, 600, 2), "would return only")]
)
def test_a_retained_heap_is_no_leak_and_says_whether_a_trim_helps(recorded, heap, advice):
    recording = recorded("host", "trim", *heap, NO_TRIM=1)
    (finding,) = recording.findings("retained-heap")
    assert finding["bytes"] == pytest.approx(
        recording.space("freed", "host")["host"]["trimmable_bytes"], abs=8 * MIB
    )
    assert advice in finding["fix"]


def test_a_peak_of_small_blocks_is_read_before_they_are_freed(recorded):
    recording = recorded("host", "small-blocks-at-exit")
    assert only_at(rows_of(recording.space(name="host"), "heap"), "node")["bytes"] > 70 * MIB
    assert recording.findings("retained-heap") == []


def test_new_still_calls_its_handler_and_throws(recorded):
    recording = recorded("host", "failing-new")
    assert recording.stdout == run(BUILD / "tests/host", "failing-new").stdout == "bad_alloc after 2\n"
    assert only_at(recording.findings("out-of-memory"), "too-large")["space"] == "host"


def test_a_tree_counts_shared_pages_once_and_names_the_worker_that_copied(recorded):
    recording = recorded("growth", "fork-copies")
    report = recording.report()
    assert sum(process["spaces"][0]["total_bytes"] for process in report["processes"]) > 256 * MIB
    assert report["tree_peak_bytes"]["host"] == pytest.approx(140 * MIB, abs=16 * MIB)
    assert only_at(recording.findings("fork-copies"), "dataset")["bytes"] == about(64 * MIB)
