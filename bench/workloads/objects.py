"""Measures the seconds that allocation-heavy Python takes: JSON, strings, lists and dictionaries."""

import json
import sys
import time


def work() -> None:
    records = [{"id": i, "name": f"item {i}" * (i % 90), "values": list(range(i % 120))} for i in range(2500)]
    for record in json.loads(json.dumps(records)):
        words = {word: bytearray(len(word) * 200) for word in record["name"].split()}
        record["words"] = sorted(words) + [str(value) for value in record["values"]]


for _ in sys.stdin:
    start = time.perf_counter()
    work()
    print("result", time.perf_counter() - start, flush=True)
