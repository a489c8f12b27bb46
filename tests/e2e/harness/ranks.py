"""A file of tests for several ranks, and the ways in which they can add a number up together."""

MPI = """
    import atexit, ctypes, os
    mpi = ctypes.CDLL("libmpich.so.12", ctypes.RTLD_GLOBAL)
    mpi.MPI_Init(None, None)
    atexit.register(mpi.MPI_Finalize)
    RANK, SIZE = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])

    def total(value):
        own, result = ctypes.c_int(value), ctypes.c_int()
        mpi.MPI_Allreduce(ctypes.byref(own), ctypes.byref(result), 1, 0x4C000405, 0x58000003, 0x44000000)
        return result.value
"""

GLOO = """
    import atexit, torch, torch.distributed as dist
    dist.init_process_group("gloo")
    atexit.register(dist.destroy_process_group)
    RANK, SIZE = dist.get_rank(), dist.get_world_size()

    def total(value):
        tensor = torch.tensor([value])
        dist.all_reduce(tensor)
        return tensor.item()
"""

# For two nodes, without a wrapper.
SOCKETS = """
    import os, socket, time
    RANK, SIZE = int(os.environ["COORD_NODE_RANK"]), int(os.environ["COORD_NODE_COUNT"])
    address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    other = socket.create_server(("", address[1])).accept()[0] if RANK == 0 else None
    while not other:
        try:
            other = socket.create_connection(address)
        except ConnectionRefusedError:
            time.sleep(0.02)

    def total(value):
        other.send(bytes([value]))
        return value + other.recv(1)[0]
"""

MISHAPS = """
    import os, signal, threading
    from together import RANK, SIZE, total

    def test_pass():
        assert total(1) == SIZE

    def test_fail():
        assert RANK < SIZE - 1, "only on the last"
        total(1)

    def test_crash():
        if RANK == SIZE - 1:
            os.kill(os.getpid(), signal.SIGSEGV)
        total(1)

    def stuck_here():
        threading.Event().wait()

    def test_hang():
        if RANK == SIZE - 1:
            stuck_here()
        total(1)

    def test_last():
        assert total(2) == 2 * SIZE
"""


def check_mishaps(run, size):
    assert run.outcomes == {
        "test_pass": "passed",
        "test_fail": "failed",
        "test_crash": "error",
        "test_hang": "error",
        "test_last": "passed",
    }
    last = f"rank {size - 1}"
    failure, crash, hang = (run.case(f"test_{name}") for name in ("fail", "crash", "hang"))
    assert failure.message.startswith(last) and "only on the last" in failure.message
    assert "the stacks of rank 0" in failure.text and "in total" in failure.text
    assert crash.type == "crash" and crash.message.startswith(last) and "Segmentation fault" in crash.message
    assert hang.type == "timeout" and "in stuck_here" in hang.text and "in total" in hang.text
    assert all(f"the stacks of rank {rank}" in hang.text for rank in range(size))
