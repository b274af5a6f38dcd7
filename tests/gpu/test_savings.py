"""What the remedies save on a real GPU. Each run under `tune` had to print what the first did."""

import pytest
from recording import MIB


@pytest.mark.parametrize(
    ("name", "remedies"),
    [
        ("elements", "share-context trim small-stack lazy"),
        ("jit", "trim jit-cache"),
        ("resnet", "small-stack"),
    ],
)
def test_each_remedy_saves_what_was_predicted(trials, name, remedies):
    for remedy in remedies.split():
        trial = trials(name)[remedy]
        assert trial["dropped"] is None
        assert trial["predicted_bytes"] == pytest.approx(trial["saved_bytes"], rel=0.1, abs=16 * MIB)


def test_six_elements_that_share_cost_little_more_than_one(trials, real):
    assert (
        trials("elements")["share-context"]["gpu_peak_bytes"]
        <= 1.1 * real("torch-first-1").space()["total_bytes"]
    )


def test_resnet_needs_200_mib_less(trials):
    assert trials("resnet")["small-stack"]["saved_bytes"] >= 200 * MIB


def test_a_cold_start_settles_where_a_warm_one_does(real):
    cold, warm = real("jit-trimmed"), real("jit-warm")
    assert cold.stdout == warm.stdout
    assert cold.space("end", "host")["total_bytes"] <= 1.15 * warm.space("end", "host")["total_bytes"]


def test_a_recursive_kernel_gets_its_stack_back(real):
    recording = real("recursion-small-stack")
    steps = recording.printed("step")
    assert steps["buffer"][0] + 200 * MIB < steps["context"][0] <= steps["recursed"][0]
    assert recording.printed("result") == {"fibonacci": [610]}
