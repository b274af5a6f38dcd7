"""What wastes GPU memory without leaking is found, and following the advice saves what it promised."""

import pytest
from recording import is_at


@pytest.fixture
def habit(real):
    """The first finding, and by how much a figure fell once the program was mended."""

    def load(name, figure="allocated"):
        before, after = real(f"habit-{name}"), real(f"habit-{name}-mended")
        first = before.report()["findings"][0]
        assert before.leaks() == after.leaks() == []
        assert after.findings(first["rule"]) == []
        return first, before.printed("figure")[figure][0] - after.printed("figure")[figure][0]

    return load


@pytest.mark.parametrize(
    ("name", "site", "advice"),
    [
        ("checkpoint", "load", 'map_location="cpu"'),
        ("deleted-model", "step", "Delete the optimizer"),
        ("one-backward", "parts", "Call backward() on each"),
    ],
)
def test_tensors_that_are_not_needed_have_their_line_and_their_size(habit, name, site, advice):
    finding, saved = habit(name)
    assert is_at(finding, site)
    assert advice in finding["fix"]
    assert finding["bytes"] == pytest.approx(saved, rel=0.2)


def test_an_evaluation_saves_at_least_what_it_is_told(habit):
    finding, saved = habit("evaluation")
    assert is_at(finding, "evaluation")
    assert "torch.no_grad()" in finding["fix"]
    assert saved / 4 < finding["bytes"] <= saved


def test_what_one_backward_pass_frees_is_one_pile(real):
    assert len(real("habit-one-backward").findings("epoch-pile")) == 1


def test_inputs_that_outgrow_their_segments_need_expandable_ones(habit):
    finding, saved = habit("growing-inputs", "reserved")
    assert "expandable_segments" in finding["fix"]
    assert 0.8 * finding["bytes"] < saved <= finding["bytes"]


def test_a_call_that_pytorch_retried_is_not_on_the_first_screen(real):
    recording = real("habit-growing-inputs-mended")
    assert "FAILED" not in recording.text()


def test_the_layers_of_a_few_passes_are_no_iterations(real):
    assert "iterations" not in real("habit-evaluation").text().splitlines()[0]
    assert real("habit-kept-errors-mended").leaks() == []


def test_a_worker_is_told_of_its_context(habit):
    finding, _ = habit("workers")
    assert finding["rule"] == "extra-context"
    assert "DataLoader worker" in finding["summary"]
    assert is_at(finding, "item")


def test_errors_that_hold_the_memory_are_the_fix_for_running_out(real):
    (finding,) = real("habit-kept-errors").findings("out-of-memory")
    assert "Keep str(error) in errors" in finding["fix"]
    assert real("habit-kept-errors-mended").findings("out-of-memory") == []
