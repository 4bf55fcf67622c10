import signal
import threading
import time

import pytest
import torch

import ascend_attention as aa


def test_ctrl_c_stops_a_long_simulation_midway():
    """The kernel writes in place, so the cache shows both that it has begun and that it did not end."""
    cache, rows = torch.zeros(200_000, 8), torch.ones(200_000, 8)

    def press_once_it_has_begun():
        while cache[0, 0] == 0 and not ended.is_set():
            time.sleep(0.001)
        if not ended.is_set():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    ended, presser = threading.Event(), threading.Thread(target=press_once_it_has_begun)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    presser.start()
    try:
        with aa.simulate() as run, pytest.raises(KeyboardInterrupt):
            aa.set_rows(cache, torch.arange(len(rows)), rows)
    finally:
        ended.set()
        presser.join()
        signal.signal(signal.SIGINT, handler)
    assert run.launches == []
    assert 0 < cache.sum() < rows.sum()
    with aa.simulate():
        assert aa.set_rows(cache[-2:], [0, 1], rows[:2]).all()
