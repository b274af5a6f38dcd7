import pytest
from recording import is_at, only_at

pytestmark = pytest.mark.emulable


def test_frames_in_order_give_no_finding(recorded):
    recording = recorded("video", "frames")
    assert recording.status == 0
    assert [found["rule"] for found in recording.report()["findings"]] in ([], ["idle-context"])


def test_unreleased_frames_are_found_although_their_handles_repeat(recorded):
    leak = only_at(recorded("video", "frames", "unreleased").leaks(), "acquire")
    assert leak["count"] == 20
    assert "cuEGLStreamConsumerReleaseFrame" in leak["fix"]


@pytest.mark.parametrize(
    ("fault", "site", "words"),
    [
        ("early-release", "surface", "a frame was used after"),
        ("early-release", "release", "given back twice"),
        ("early-delete", "early-delete", "GL texture was deleted while it was registered"),
        ("mapped", "unregister", "unregistered while it was mapped"),
    ],
)
def test_calls_out_of_order_are_named(recorded, fault, site, words):
    finding = only_at(recorded("video", "frames", fault).findings("out-of-order"), site)
    assert words in finding["summary"]
    assert finding["count"] == 20


def test_an_abort_lists_what_was_outstanding(recorded):
    [finding] = recorded("video", "frames", "abort").findings("outstanding-frames")
    held = {detail.split(":")[0] for detail in finding["details"]}
    assert held == {"1 frame", "1 surface object", "1 registration", "1 mapped resource"}
    assert is_at(finding, "acquire")


def test_a_presented_frame_is_outstanding_until_it_returns(recorded):
    assert only_at(recorded("video", "producer").findings("outstanding-frames"), "present")["count"] == 2
