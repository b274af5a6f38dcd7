# The pytest plugin's test runs these.
import pytest
import vramwhy

kept = []


def test_unmarked():
    assert not vramwhy.is_recording()


@pytest.mark.vramwhy(max_host="1G")
def test_healthy(tmp_path):
    assert vramwhy.is_recording()
    for _ in range(20):
        bytearray(1 << 20)
        vramwhy.mark("step")


@pytest.mark.vramwhy
def test_leaks():
    for _ in range(20):
        kept.append(bytearray(1 << 20))
        vramwhy.mark("step")


@pytest.mark.vramwhy(max_host="100M")
def test_over_budget():
    assert b"1" * (200 << 20)


@pytest.mark.vramwhy
def test_wrong():
    assert not vramwhy.is_recording()


@pytest.mark.vramwhy
def test_skipped():
    pytest.skip("on purpose")
