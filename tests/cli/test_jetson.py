"""The nvmap ledger, against a fake of each release's handles and structures."""

import pytest
from recording import EMULATOR, MIB, bytes_of, only_at, rows_of, vramwhy

pytestmark = pytest.mark.emulable

starts_programs = pytest.mark.skipif(
    bool(EMULATOR), reason="qemu does not emulate what vramwhy itself starts"
)


@pytest.fixture(params=[32, 35, 36, 38])
def jetson(request, tmp_path):
    return {"FAKE_L4T": request.param, "VRAMWHY_NVMAP_TABLE": tmp_path / "clients"}


def test_memory_lives_until_its_last_holder_and_equals_the_table(recorded, jetson):
    recording = recorded("video", "sharing", **jetson)
    camera = only_at(rows_of(recording.space("mapped"), "video-buffer"), "camera")
    assert (camera["bytes"], camera["subject"]) == (32 * MIB, "camera")
    assert bytes_of(recording.space("imported"), "video-buffer") == 32 * MIB
    assert bytes_of(recording.space("only-mapped"), "video-buffer") == 0
    assert bytes_of(recording.space("only-mapped"), "exported", "beside") == 32 * MIB
    gone = recording.space("gone")
    assert gone["beside"] == []
    assert bytes_of(gone, "context") + bytes_of(gone, "local-memory") == gone["total_bytes"] == 120 * MIB
    assert gone["meter"]["bytes"] == gone["meter"]["ledger_bytes"]
    assert recording.blind_spots() == ""


def test_a_page_that_both_processors_see_counts_once(recorded, jetson):
    recording = recorded("video", "sharing", **jetson)
    gpu, host = recording.process("mapped")["spaces"]
    unified = recording.process("mapped")["unified"]
    assert bytes_of(host, "dma-buf-mapping") == 32 * MIB
    assert unified["total_bytes"] == gpu["total_bytes"] + host["total_bytes"] - 32 * MIB
    assert "CPU and GPU memory at peak" in recording.text()
    assert "nvidia-smi" not in recording.text()


@pytest.mark.parametrize(("fault", "site"), [("surfaces", "video-surface"), ("descriptors", "descriptor")])
def test_a_leaked_buffer_is_blamed_on_its_line(recorded, jetson, fault, site):
    assert only_at(recorded("video", "surfaces", fault, **jetson).leaks(), site)["count"] == 20


def test_without_root_the_table_is_a_blind_spot_and_buffers_that_are_released_no_leak(recorded):
    recording = recorded("video", "surfaces", FAKE_L4T=36)
    assert "nvmap's table" in recording.blind_spots()
    assert recording.leaks() == []


@starts_programs
def test_the_self_test_passes_on_a_jetson(fake_gpu, jetson, tmp_path):
    (tmp_path / "clients").touch()
    result = vramwhy("doctor", "--self-test", env={**fake_gpu, **jetson})
    assert result.returncode == 0, result.stdout + result.stderr
    assert "not yet run on a Jetson" in result.stdout
    assert "differed by at most 0 B" in result.stdout


@starts_programs
def test_the_self_test_fails_where_nothing_is_decoded(fake_gpu):
    assert vramwhy("doctor", "--self-test", env=fake_gpu).returncode == 0
    result = vramwhy("doctor", "--self-test", env={**fake_gpu, "FAKE_DRIVER_VERSION": "470.1"})
    assert (result.returncode, result.stdout.split()[-1]) == (1, "failed")
