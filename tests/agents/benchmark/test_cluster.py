"""A sweep's side of Dask, on a cluster inside this process whose jobs end at once."""

import distributed
import pytest

from cylinder_agents.benchmark import cluster
from cylinder_agents.benchmark.job import Job, Outcome

JOB = Job("Maze-v0", "random", "Maze-v0", None)
DONE = Outcome({"result.json": b"{}"})


@pytest.fixture
def local(monkeypatch):
    monkeypatch.setattr(cluster, "run_job", lambda *_: DONE)
    monkeypatch.setattr(cluster, "_FETCH_SECONDS", 0.5)
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        worker_dashboard_address="127.0.0.1:0",
        dashboard_address="127.0.0.1:0",
    ) as started:
        yield started


def outcomes(local):
    return dict(cluster.Cluster(local.scheduler_address, 0, print).run([JOB], None))


def test_a_worker_that_leaves_with_a_result_does_not_block_the_sweep(local, monkeypatch):
    result = distributed.Future.result

    def once_the_worker_has_left(future, timeout=None):
        assert timeout, "it would wait for ever"
        local.sync(local.workers[0].close)
        return result(future, timeout)

    monkeypatch.setattr(distributed.Future, "result", once_the_worker_has_left)
    assert "had no worker for 0 s" in outcomes(local)[0].error


def test_a_result_that_is_slow_to_come_is_waited_for(local, monkeypatch):
    result = distributed.Future.result

    def in_three_seconds(future, timeout):
        if timeout < 3:
            raise TimeoutError
        return result(future, timeout)

    monkeypatch.setattr(distributed.Future, "result", in_three_seconds)
    assert outcomes(local) == {0: DONE}


def test_a_time_out_on_the_worker_is_that_jobs_failure(local, monkeypatch):
    def run_job(*_):
        raise TimeoutError("the disk")

    monkeypatch.setattr(cluster, "run_job", run_job)
    assert "TimeoutError('the disk')" in outcomes(local)[0].error
