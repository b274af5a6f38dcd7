import json
import random
import struct

import pytest
from gpu_code import CUBIN_KIND, FAMILY, ONLY, PTX, PTX_KIND, ZSTD, cache_entry, fatbin, needs_nvcc
from recording import BUILD, run, vramwhy

SOURCE = """
template <int N> __global__ void sum(int* x) { volatile int a[N]; a[*x] = 1; *x = a[x[1]]; }
int main() { sum<4><<<1, 1>>>(0); sum<2048><<<1, 1>>>(0); }
"""


def inspect(*arguments, status=0):
    result = vramwhy("inspect", *arguments, "--format", "json")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def written(folder, content, name="code"):
    (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize(
    ("images", "gpu", "expected"),
    [
        ([(CUBIN_KIND, 80, 0)], "8.6", "native"),
        ([(CUBIN_KIND, 86, 0)], "80", "fails"),
        ([(CUBIN_KIND, 80, 0)], "orin", "fails"),
        ([(CUBIN_KIND, 87, 0)], "sm_89", "fails"),
        ([(CUBIN_KIND, 87, 0)], "Jetson AGX Orin", "native"),
        ([(CUBIN_KIND, 80, 0), (PTX_KIND, 80, 0)], "sm_87", "jit"),
        ([(PTX_KIND, 90, 0)], "87", "fails"),
        ([(PTX_KIND, 90, ONLY)], "90", "jit"),
        ([(PTX_KIND, 90, ONLY)], "100", "fails"),
        ([(CUBIN_KIND, 100, ONLY)], "10.3", "fails"),
        ([(CUBIN_KIND, 100, FAMILY)], "10.3", "native"),
        ([(PTX_KIND, 100, FAMILY)], "120", "fails"),
    ],
)
def test_which_image_a_gpu_takes(tmp_path, images, gpu, expected):
    assert (
        inspect(written(tmp_path, fatbin(*images)), "--gpu", gpu, "--list")["files"][0]["on_gpu"] == expected
    )


def test_a_file_is_as_bad_as_its_worst_module_wherever_that_lies(tmp_path):
    content = (
        (BUILD / "examples/host-leak").read_bytes()
        + fatbin((CUBIN_KIND, 90, ONLY))
        + b"x"
        + fatbin((PTX_KIND, 75, 0))
    )
    [file] = inspect(written(tmp_path, content), "--gpu", "90", "--list")["files"]
    assert (file["cubins"], file["ptx"], file["embedded"], file["on_gpu"]) == (1, 1, 2, "jit")
    assert file["architectures"] == ["sm_90a", "compute_75"]


@pytest.mark.parametrize("text", [PTX, "\ufeff" + PTX.replace("\n", "\r\n")])
def test_ptx_gives_families_and_frames(tmp_path, text):
    [file] = inspect(written(tmp_path, text.encode()), "--gpu", "h100")["files"]
    assert [(family["name"], family["kernels"]) for family in file["families"]] == [("blur*", 2)]
    [frame] = file["stack_frames"]
    assert frame["frame_bytes"] == 8192
    assert frame["local_memory_bytes"] == pytest.approx(8192 * 270336, rel=0.15)


@needs_nvcc
@pytest.mark.parametrize(
    "flags",
    [
        "-cubin",
        "-fatbin --compress-mode=size",
        "-c -Xfatbin=-compress-all --compress-mode=speed",
        "-lib -rdc=true",
    ],
)
def test_what_nvcc_writes_is_read(tmp_path, flags):
    source = written(tmp_path, SOURCE.encode(), "sum.cu")
    run("nvcc", "-arch=sm_86", *flags.split(), source, "-o", tmp_path / "out.a").check_returncode()
    [file] = inspect(tmp_path, "--gpu", "89")["files"]
    assert (file["cubins"], file["kernels"], file["on_gpu"]) == (1, 2, "native")
    assert (file["stack_frames"][0]["name"], file["stack_frames"][0]["frame_bytes"]) == ("sum", 8192)


@needs_nvcc
def test_a_device_linked_program_is_compiled_again_from_its_inputs(tmp_path):
    source = written(tmp_path, SOURCE.encode(), "sum.cu")
    run("nvcc", "-arch=sm_80", "-rdc=true", source, "-o", tmp_path / "sum").check_returncode()
    assert inspect(tmp_path / "sum", "--gpu", "90")["files"][0]["on_gpu"] == "jit"


def test_dependencies_are_found_without_running_anything(tmp_path):
    library = tmp_path / "lib/libcode.so"
    library.parent.mkdir()
    source = written(tmp_path, b"int main() {}", "main.c")
    run("gcc", "-shared", source, "-o", library).check_returncode()
    linking = ["-Wl,--no-as-needed,-rpath,$ORIGIN/lib", "-Llib", "-lcode"]
    run("gcc", source, *linking, "-o", "app", cwd=tmp_path).check_returncode()
    library.write_bytes(library.read_bytes() + fatbin((PTX_KIND, 70, 0)))
    app, needed = inspect(tmp_path / "app")["files"]
    assert (app["modules"], needed["path"], needed["needed_by"]) == (0, str(library), app["path"])
    library.unlink()
    assert inspect(tmp_path / "app")["files"][0]["missing_libraries"] == ["libcode.so"]


def test_a_cache_entry_is_traced_to_its_binary(tmp_path):
    (tmp_path / "cache/a/c").mkdir(parents=True)
    written(tmp_path, struct.pack("<IIQ", 0x41, 0, 0), "cache/index")
    written(tmp_path, cache_entry(), "cache/a/c/30db")
    written(tmp_path, b"\x41\0\0\0\xff", "cache/a/c/bad")
    binary = written(tmp_path, fatbin((PTX_KIND, 70, 0)))
    whole, damaged = inspect(tmp_path / "cache", binary, status=2)["caches"][0]["entries"]
    assert (whole["source"], whole["kernels"], whole["ptx_target"]) == (str(binary), 2, "compute_70")
    assert damaged["problem"]


def test_bad_input_gets_a_message_and_the_rest_is_listed(tmp_path):
    good = fatbin((PTX_KIND, 70, 0))
    huge = bytearray(fatbin((PTX_KIND, 70, ZSTD)))
    huge[72:80] = struct.pack("<Q", 1 << 40)
    paths = [
        written(tmp_path, content, name)
        for name, content in [("cut", good + good[:100]), ("huge", huge), ("note", b"hi")]
    ]
    result = vramwhy("inspect", *paths, tmp_path / "absent")
    assert result.returncode == 2
    for message in ("cut: the fatbin at byte", "limit of 1 GiB", "note: it is not a program", "No such file"):
        assert message in result.stderr
    assert "blur*" in result.stdout
    assert "or one of nano" in vramwhy("inspect", paths[0], "--gpu", "fast").stderr


def test_no_damage_crashes_it(tmp_path):
    plugin = BUILD / "examples/jit-cache/native/libgstptxconvert.so"
    content = plugin.read_bytes() if plugin.exists() else fatbin((PTX_KIND, 70, 0), (CUBIN_KIND, 70, 0))
    content = content[content.index(struct.pack("<IHH", 0xBA55ED50, 1, 16)) :]
    rng = random.Random(1)
    for i in range(100):
        damaged = bytearray(content)
        for _ in range(20):
            damaged[int(len(damaged) * rng.random() ** 3)] = rng.randrange(256)
        written(tmp_path, damaged, str(i))
    assert inspect(tmp_path, "--gpu", "90", status=2)["files"]
