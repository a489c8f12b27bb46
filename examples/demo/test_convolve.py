import unittest

from kernels import convolve


class TestConvolve(unittest.TestCase):
    def test_moving_sum(self):
        self.assertEqual(convolve([1, 2, 3, 4], [1, 1]), [3, 5, 7])

    def test_kernel_is_flipped(self):
        self.assertEqual(convolve([1, 4, 9], [1, -1]), [3, 5])
