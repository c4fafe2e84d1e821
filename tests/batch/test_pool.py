import os
import signal

from stream_app.batch.pool import run_in_processes


def square(number, send):
    if number == 4:
        os.kill(os.getpid(), signal.SIGKILL)
    send((number**2, os.getpid()))


def test_a_task_that_kills_its_process_costs_no_other_task():
    received, crashed = [], []
    batches = iter([[0, 1], [2], [3, 4, 5], [6], [4]])
    run_in_processes(square, batches, 2, received.append, crashed.append)
    assert sorted(value for value, _ in received) == [0, 1, 4, 9, 25, 36]
    assert crashed == [4, 4]
    assert len({pid for _, pid in received} - {os.getpid()}) >= 2
