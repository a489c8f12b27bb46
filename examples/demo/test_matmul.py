import pytest
from kernels import matmul


@pytest.mark.parametrize("size", [1, 8, 32, 64, 96])
def test_identity_changes_nothing(size):
    matrix = [[row * size + column for column in range(size)] for row in range(size)]
    identity = [[int(row == column) for column in range(size)] for row in range(size)]
    assert matmul(matrix, identity) == matrix


def test_rectangles():
    assert matmul([[1, 2, 3]], [[4], [5], [6]]) == [[32]]
