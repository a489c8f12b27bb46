import pytest
from kernels import softmax


@pytest.mark.parametrize("length", [1, 10, 1000, 100_000])
def test_sums_to_one(length):
    assert sum(softmax([index % 7 for index in range(length)])) == pytest.approx(1)


def test_large_values_do_not_overflow():
    assert softmax([1000, 1000]) == [0.5, 0.5]


@pytest.mark.xfail(raises=ValueError, reason="an empty input has no largest value")
def test_empty_input():
    assert softmax([]) == []
