"""Builds one kernel with many flags, and compares what `inspect` predicts with what the driver does."""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from recording import run, vramwhy

SOURCE = """
__global__ void set(int* x) { *x = 7; }
int main() {
  int* x; int got = 0;
  cudaMalloc(&x, 4); set<<<1, 1>>>(x); cudaMemcpy(&got, x, 4, cudaMemcpyDeviceToHost);
  return got != 7;
}
"""


def code(*targets):
    return [f"-gencode=arch=compute_{target.split('_')[1]},code={target}" for target in targets]


ALONE = [
    "sm_75",
    "sm_80",
    "sm_89",
    "sm_90",
    "sm_90a",
    "sm_100",
    "sm_100f",
    "compute_75",
    "compute_90",
    "compute_90a",
    "compute_100",
]
BUILDS = [
    [],
    ["-arch=all-major"],
    ["-arch=sm_86"],
    *(code(target) for target in ALONE),
    code("sm_80", "sm_100"),
    code("sm_80", "compute_100"),
    code("sm_100", "compute_80"),
    [*code("sm_90"), "-Xfatbin=-compress-all", "--compress-mode=speed"],
    [*code("compute_80"), "--compress-mode=size"],
    ["-arch=sm_90", "-rdc=true"],
    ["-arch=sm_80", "-rdc=true"],
    ["-arch=sm_90", "-dlto", "-rdc=true"],
    ["-arch=sm_90", "-G"],
]


def check(flags):
    with tempfile.TemporaryDirectory() as scratch:
        source, program = Path(scratch, "set.cu"), Path(scratch, "set")
        source.write_text(SOURCE)
        run("nvcc", *flags, source, "-o", program).check_returncode()
        predicted = json.loads(vramwhy("inspect", program, "--format", "json").stdout)["files"][0]["on_gpu"]
        # Only what needs the compiler fills a new cache.
        works = run(program, env={"CUDA_CACHE_PATH": f"{scratch}/cache"}).returncode == 0
        actual = "fails" if not works else "jit" if list(Path(scratch).glob("cache/*/*/*")) else "native"
    print(f"{predicted:7}{actual:7}{' '.join(flags)}", flush=True)
    return predicted == actual


if __name__ == "__main__":
    with ThreadPoolExecutor(8) as pool:
        right = sum(pool.map(check, BUILDS))
    print(f"{right} of {len(BUILDS)} predictions are right")
    sys.exit(right != len(BUILDS))
