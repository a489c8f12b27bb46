"""Generated suites under plain pytest and under coord. `./dev bench differential` runs many more."""

import functools
import sys

import pytest
from harness.differential import compare
from harness.generated import FEATURES, generate
from harness.project import COORD

SEEDS = [1, 5, 7, 21, 26, 37, 39, 43, 45, 54, 59, 64]


@functools.cache
def comparison_of(seed):
    return compare(seed, COORD, sys.executable)


@pytest.mark.parametrize("seed", SEEDS)
def test_coord_agrees_with_plain_pytest(seed):
    if report := comparison_of(seed).report:
        pytest.fail(report, pytrace=False)


def test_the_seeds_have_every_feature():
    assert set().union(*(generate(seed).features for seed in SEEDS)) == set(FEATURES)


def test_some_of_the_suites_are_divided():
    assert any(comparison_of(seed).divided for seed in SEEDS)
