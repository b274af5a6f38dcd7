"""Chooses where to plant leaks in a native program, from a profile of a run without vramwhy."""

import collections
import subprocess
from pathlib import Path
from typing import NamedTuple

from program import stable_hash

MIB = 1 << 20
LEAST_BLOCKS = 50
LEAST_BYTES = 4 * MIB
# A busier site drops only some of its frees, to leak about one of these.
LEAK_SIZES = (8 * MIB, 32 * MIB, 128 * MIB)
MOST_STACKS = 300


class Sample(NamedTuple):
    size: int
    bytes: int  # that it stands for
    birth: int  # by the count of the process's allocations
    death: int
    free: str
    stack: tuple[str, ...]


def busiest_process(profile):
    processes = collections.defaultdict(list)
    for line in profile.read_text().splitlines():
        words = line.split()
        if len(words) > 7 and all(word.isdigit() for word in words[2:6]):
            stack = tuple(frame for frame in words[7:] if "/libplant.so+" not in frame)
            processes[words[0], words[1]].append(Sample(*map(int, words[2:6]), words[6], stack))
    (_, executable), samples = max(
        processes.items(), key=lambda item: len(item[1]), default=((None, None), [])
    )
    return executable, samples


def bytes_of(samples):
    return sum(sample.bytes for sample in samples)


def blocks_of(samples):
    return sum(sample.bytes / sample.size for sample in samples)


def is_even(history):
    """Whether each fifth of the time that these (time, bytes) span has a fair share of the bytes."""
    start, end = min(history)[0], max(history)[0]
    fifths = [0] * 5
    for time, size in history:
        fifths[min(4, int(5 * (time - start) / (end - start or 1)))] += size
    return min(fifths) >= sum(fifths) / 12


def suits(samples, start, end):
    """Whether a free serves one allocation site, which recurs to the end and whose blocks are short-lived."""
    total, span = bytes_of(samples), end - start + 1
    by_origin = collections.Counter()
    for sample in samples:
        by_origin[sample.stack[:2]] += sample.bytes
    return (
        total >= 1.5 * LEAST_BYTES  # a sample may overstate it
        and blocks_of(samples) >= LEAST_BLOCKS
        and total / blocks_of(samples) * LEAST_BLOCKS <= 4 * max(LEAK_SIZES)
        and is_even([(sample.birth, sample.bytes) for sample in samples])
        and min(sample.birth for sample in samples) <= start + span / 3
        and max(sample.birth for sample in samples) >= end - span / 20
        and bytes_of(s for s in samples if s.death - s.birth < span / 20) >= 0.9 * total
        and max(by_origin.values()) >= 0.9 * total
    )


def symbolize(stacks):
    offsets = collections.defaultdict(set)
    for stack in stacks:
        for frame in stack:
            path, _, offset = frame.rpartition("+")
            offsets[path].add(offset)
    frames = {}
    for path, wanted in offsets.items():
        command = ["addr2line", "-afiC", "-e", path, *wanted]
        output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        # Each address is followed by two lines for each function that is inlined there.
        answers = [answer.splitlines() for answer in f"\n{output}".split("\n0x")[1:]]
        functions = {int(lines[0], 16): lines[1::2] for lines in answers}
        for offset in wanted:
            frames[f"{path}+{offset}"] = {
                "binaries": sorted({Path(path).name, Path(path).resolve().name}),
                "offset": int(offset, 16),
                "functions": functions.get(int(offset, 16), []),
            }
    return [[frames[frame] for frame in stack] for stack in stacks]


def describe(name, executable, samples):
    wanted = LEAK_SIZES[stable_hash(name) % len(LEAK_SIZES)]
    every = max(1, min(bytes_of(samples) // wanted, int(blocks_of(samples) / LEAST_BLOCKS)))
    by_stack = collections.Counter()
    for sample in samples:
        by_stack[sample.stack] += sample.bytes
    return {
        "executable": executable,
        "executable_name": Path(executable).name,
        "free": samples[0].free,
        "every": every,
        "space": "host",
        "stacks": symbolize([stack for stack, _ in by_stack.most_common(MOST_STACKS)]),
    }


def choose_sites(name, profile):
    """Of the sites that suit, the one with the most blocks and the one with the largest, by twin's name."""
    executable, samples = busiest_process(profile)
    by_free = collections.defaultdict(list)
    for sample in samples:
        by_free[sample.free].append(sample)
    births = [sample.birth for sample in samples] or [0]
    start, end = min(births), max(births)
    suitable = [site for _, site in sorted(by_free.items()) if suits(site, start, end)]
    sites = {}
    for kind, rank in (("many", blocks_of), ("large", lambda site: bytes_of(site) / blocks_of(site))):
        if suitable:
            site = max(suitable, key=rank)
            suitable.remove(site)
            sites[f"{name}~{kind}"] = describe(f"{name}~{kind}", executable, site)
    return sites
