"""`worker --processes`, with real processes. tests/services/test_processes.py has the slower cases."""

import json
import signal

import psutil
import pytest

from support.rig import Rig, one_line_error
from support.waiting import wait_for

pytestmark = pytest.mark.real_kafka


@pytest.fixture(scope="module")
def rig(supervisor, servers):
    rig = Rig(supervisor, servers, {})
    yield rig
    rig.close()


def start(rig):
    worker = rig.start_worker("--processes=2", "--stages=intake")
    children = psutil.Process(worker.child.pid).children()
    assert len(children) == 2
    return worker, children


def have_ended(processes):
    return not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)


def test_one_port_has_the_totals_of_all_and_ctrl_c_stops_them_cleanly(rig):
    worker, children = start(rig)
    assert not [c for child in children for c in child.net_connections() if c.status == "LISTEN"]
    rig.publish([{"user_id": f"user-{number}", "content": "hello"} for number in range(40)])
    wait_for(lambda: worker.metric("memstream_records_total", stage="intake") >= 40)
    wait_for(lambda: worker.metric("memstream_stage_ready") == worker.metric("memstream_store_up", store="mongo") == 1)

    worker.child.signal(signal.SIGINT)  # to the whole group, as a terminal sends it
    wait_for(lambda: worker.child.exit_status is not None)
    assert (worker.child.exit_status, have_ended(children)) == (0, True)
    assert sum(lag.records for lag in rig.with_stores(lambda stores: stores.cluster.lag("intake"))) == 0


def test_a_dead_child_ends_the_others_and_the_parent_which_names_it(rig):
    worker, children = start(rig)
    children[1].kill()
    wait_for(lambda: worker.child.exit_status is not None)
    assert (worker.child.exit_status, have_ended(children)) == (1, True)
    assert f"of 2 (pid {children[1].pid}) was killed by signal 9" in json.loads(worker.child.last_words)["message"]


def test_a_set_up_error_is_told_once(rig):
    assert "run `memstream init`" in one_line_error(rig.cli("worker", "--processes=3", MEMSTREAM_TOPIC_PREFIX="no."))
