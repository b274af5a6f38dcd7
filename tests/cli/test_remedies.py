import json

import pytest
from gpu_code import needs_nvcc
from recording import BUILD, MIB, REMEDY, ROOT, bytes_of, run, vramwhy

WASTEFUL = BUILD / "tests/wasteful"
ALL = "share-context,trim,small-stack,lazy,jit-cache"


@pytest.fixture
def tuned(fake_gpu):
    def tune(*arguments, options=()):
        result = vramwhy("tune", "--format", "json", *options, "--", WASTEFUL, *arguments, env=fake_gpu)
        assert result.returncode == 0, result.stderr
        assert "several times" in result.stderr.splitlines()[0]
        tuning = json.loads(result.stdout)
        return {",".join(trial["remedies"]): trial for trial in tuning["trials"]}, tuning["advised"]

    return tune


@pytest.mark.emulable
def test_shared_contexts_keep_their_stack_and_free_what_each_owned(recorded):
    bare, shared = (
        recorded("wasteful", "contexts"),
        recorded("wasteful", "contexts", VRAMWHY_REMEDIES="share-context"),
    )
    assert (shared.status, shared.stdout) == (0, bare.stdout)
    assert bare.findings("extra-context")[0]["remedies"][0] == "share-context"
    assert bytes_of(shared.space("both"), "context") * 2 == bytes_of(bare.space("both"), "context")
    assert [bytes_of(shared.space(at), "buffer") for at in ("both", "first")] == [310 * MIB, 110 * MIB]
    assert shared.space("none")["total_bytes"] == 0


@pytest.mark.emulable
@pytest.mark.parametrize(("kernel", "frame"), [("plain", 0), ("recursive", 1024), ("own-limit", 2048)])
def test_small_stack_gives_way_to_what_needs_more(recorded, kernel, frame):
    recording = recorded("wasteful", "stack", kernel, VRAMWHY_REMEDIES="small-stack")
    assert recording.status == 0
    assert bytes_of(recording.space("started"), "local-memory") == 512 * 32768
    assert bytes_of(recording.space("end"), "local-memory") == (frame + 512) * 32768


def test_the_library_works_alone_and_changes_nothing_unasked(fake_gpu):
    env = {**fake_gpu, "LD_PRELOAD": f"{REMEDY}:{fake_gpu['LD_PRELOAD']}"}
    assert run(WASTEFUL, "picky", "quietly", env=env).stdout == "apart\n"
    result = run(WASTEFUL, "picky", "quietly", env={**env, "VRAMWHY_REMEDIES": "shrink, share-context"})
    assert result.stdout == "same\n"
    assert "no remedy 'shrink'" in result.stderr


def test_a_program_without_cuda_is_not_disturbed():
    script = "import ctypes; print(hasattr(ctypes.CDLL(None), 'cuCtxCreate_v2'))"
    assert (
        run("python3", "-c", script, env={"LD_PRELOAD": REMEDY, "VRAMWHY_REMEDIES": ALL}).stdout == "False\n"
    )


def test_an_unknown_remedy_is_refused():
    result = vramwhy("run", "--apply", "fast", "true")
    assert (result.returncode, "share-context" in result.stderr) == (125, True)


def test_lazy_and_jit_cache_overrule_what_defeats_them(tmp_path):
    env = {
        "CUDA_MODULE_LOADING": "EAGER",
        "CUDA_CACHE_DISABLE": 1,
        "CUDA_CACHE_PATH": "/dev/null/x",
        "HOME": tmp_path,
    }
    lines = vramwhy(
        "run", "-o", tmp_path / "trace", "--apply", "lazy,jit-cache", "env", env=env
    ).stdout.split()
    assert sorted(line for line in lines if line.startswith(("CUDA_CACHE", "CUDA_MODULE"))) == [
        "CUDA_CACHE_MAXSIZE=4294967296",
        "CUDA_MODULE_LOADING=LAZY",
    ]


@pytest.mark.parametrize(
    ("scenario", "remedy"), [("contexts", "share-context"), ("stack plain", "small-stack"), ("heap", "trim")]
)
def test_tune_measures_what_was_predicted(tuned, scenario, remedy):
    trials, advised = tuned(*scenario.split())
    assert remedy in advised
    assert trials[remedy]["saved_bytes"] == pytest.approx(trials[remedy]["predicted_bytes"], rel=0.05)
    assert ",".join(advised) in trials


def test_tune_drops_what_changes_the_status_or_fails_the_check(tuned):
    trials, advised = tuned("picky")
    assert (trials["share-context"]["dropped"], advised) == ("it ended with status 1", ["small-stack"])
    trials, advised = tuned("picky", "quietly", options=["--verify", "grep -q apart"])
    assert (trials["share-context"]["dropped"], advised) == ("--verify failed", ["small-stack"])


def test_tune_ends_with_the_line_to_paste(fake_gpu):
    last = vramwhy("tune", WASTEFUL, "contexts", env=fake_gpu).stdout.splitlines()[-1]
    assert last == f"LD_PRELOAD={REMEDY} VRAMWHY_REMEDIES=share-context,small-stack"
    assert "No remedy applies" in vramwhy("tune", "true").stdout
    assert "fails even without" in vramwhy("tune", "--verify", "false", "true").stderr


TENSORRT = """
#include <vramwhy/handle.hpp>
#include <vramwhy/tensorrt.hpp>
int ended = 0;
struct Old { void destroy() { ended += 1; delete this; } protected: ~Old() = default; };
struct New { virtual ~New() { ended += 10; } };
int close_it(int) { return ended += 100; }
int main() {
  { vramwhy::TensorRtPointer<Old> a(new Old); vramwhy::TensorRtPointer<New> b(new New); }
  { VRAMWHY_OWNER(int, close_it) a(1), b(2), c(3); a = std::move(b); c.release(); }
  return ended;
}
"""


def test_the_headers_are_cpp14_and_release_each_thing_once(tmp_path):
    flags = ["-std=c++14", "-Wall", "-Werror", "-I", ROOT / "include", "-xc++"]
    run("g++", *flags, "-", "-o", tmp_path / "owners", input=TENSORRT).check_returncode()
    assert run(tmp_path / "owners").returncode == 211


@needs_nvcc
@pytest.mark.parametrize("header", ["cuda", "cublas", "egl_stream"])
def test_each_toolkit_header_compiles_alone_as_cpp14(tmp_path, header):
    source = tmp_path / "includes.cpp"
    source.write_text(f"#include <vramwhy/{header}.hpp>\n")
    # Only nvcc knows where its headers are: the one on PATH may be a wrapper.
    flags = ["-std=c++14", "-Xcompiler=-Wall,-Werror", "-I", ROOT / "include"]
    result = run("nvcc", *flags, "-c", source, "-o", tmp_path / "includes.o")
    assert result.returncode == 0, result.stderr
