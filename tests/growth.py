import time

SMALL, FACTOR = 500, 16
ALLOWED = 5 * FACTOR  # work that grows with the square takes FACTOR * FACTOR times as long
FLOOR = 1e-4  # seconds; shorter times are noise


def assert_linear(work):
    """Compares the processor time of `work(count)` at two sizes, so the machine's speed and load do not matter."""

    def seconds(count):
        start = time.thread_time()
        work(count)
        return time.thread_time() - start

    limit = ALLOWED * max(seconds(SMALL), FLOOR)
    assert any(seconds(SMALL * FACTOR) < limit for _ in range(3))  # again, in case the garbage collector ran
