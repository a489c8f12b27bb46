"""Stand-ins for GPU kernels, so that the demo needs nothing but pytest."""

import math


def matmul(a, b):
    return [[sum(x * y for x, y in zip(row, column)) for column in zip(*b)] for row in a]


def softmax(values):
    largest = max(values)
    powers = [math.exp(value - largest) for value in values]
    total = sum(powers)
    return [power / total for power in powers]


def convolve(signal, kernel):
    windows = (signal[start : start + len(kernel)] for start in range(len(signal) - len(kernel) + 1))
    return [sum(x * y for x, y in zip(window, reversed(kernel))) for window in windows]
