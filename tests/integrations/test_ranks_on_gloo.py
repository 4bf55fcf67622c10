import multiprocessing
from multiprocessing.connection import wait

import pytest

from support import rank_checks


class Ranks:
    """Processes that meet through a file and talk on loopback. They are started again only after a failure."""

    def __init__(self, size, folders):
        self.size, self.folders, self.processes = size, folders, {}

    def start(self):
        context, store = multiprocessing.get_context("forkserver"), self.folders.mktemp("group") / "store"
        context.set_forkserver_preload(["ascend_attention", "pytest"])
        for rank in range(self.size):
            ours, theirs = context.Pipe()
            self.processes[ours] = context.Process(target=rank_checks.serve, args=(rank, self.size, store, theirs))
            self.processes[ours].start()

    def check(self, name):
        if not self.processes:
            self.start()
        for pipe in self.processes:
            pipe.send(name)
        waiting = list(self.processes)
        while waiting:
            ready = wait(waiting, timeout=300)
            if failure := ready[0].recv() if ready else "a rank gave no answer":
                self.stop()
                pytest.fail(failure, pytrace=False)
            waiting.remove(ready[0])

    def stop(self):
        while self.processes:
            _, process = self.processes.popitem()
            process.kill()
            process.join()


@pytest.fixture(scope="module", params=[2, 4], ids="{} ranks".format)
def ranks(request, tmp_path_factory):
    ranks = Ranks(request.param, tmp_path_factory)
    yield ranks
    ranks.stop()


@pytest.mark.parametrize("name", rank_checks.CHECKS)
def test_every_rank_gets_the_single_process_result(name, ranks):
    ranks.check(name)
