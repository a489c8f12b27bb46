"""What coord gives to each worker."""

import os

import pytest


@pytest.mark.skipif("COORD_NODE" not in os.environ, reason="not run by coord")
def test_has_a_port_for_torch_distributed():
    assert 0 < int(os.environ["MASTER_PORT"]) < 65536


@pytest.mark.skipif(not os.environ.get("COORD_GPUS"), reason="this slot has no GPU")
def test_sees_one_gpu():
    assert len(os.environ["COORD_GPUS"].split(",")) == 1
