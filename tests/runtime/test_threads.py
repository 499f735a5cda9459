import pickle
import sys
import threading
import weakref
from contextlib import closing

import pytest

from methstream.errors import DataError, UsageError
from methstream.runtime import Runtime


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_chained_maps_keep_their_order_and_their_thread_limit(threads):
    runtime, seen = Runtime(threads), set()

    def double(number):
        seen.add(threading.get_ident())
        return 2 * number

    chained = runtime.map(double, runtime.prefetch(runtime.map(double, range(500))))
    assert list(chained) == list(range(0, 2000, 4))
    assert len(seen) <= threads


def test_a_map_reads_only_a_few_items_ahead():
    items = iter(range(1000))
    next(Runtime(2).map(str, items))
    assert next(items) < 5


def test_the_first_failure_in_input_order_is_raised(runtime):
    def fail_from_three(number):
        if number >= 3:
            raise DataError(str(number))

    with pytest.raises(DataError, match=r"^3$"):
        list(runtime.map(fail_from_three, range(50)))


def test_an_exit_on_a_worker_reaches_the_caller():
    runtime, has_begun = Runtime(2), threading.Event()
    wait = runtime.start(lambda: (has_begun.set(), sys.exit(3)))
    assert has_begun.wait(10)
    with pytest.raises(SystemExit, match="3"):
        wait()


def test_prefetch_passes_falsy_items(runtime):
    assert list(runtime.prefetch([0, None, b""])) == [0, None, b""]


def test_scratch_files_have_no_name(tmp_path):
    with closing(Runtime(tmp_dir=str(tmp_path)).scratch_file()) as scratch:
        assert (scratch.append(b"abc"), scratch.append(b"de")) == (0, 3)
        assert scratch.read(2, 9) == b"cde"
        assert not list(tmp_path.iterdir())


def test_a_missing_temporary_folder_is_named(tmp_path):
    with pytest.raises(DataError, match=r"absent.*--tmp-dir"):
        Runtime(tmp_dir=str(tmp_path / "absent")).scratch_file()


def test_a_read_past_the_end_of_a_scratch_file_is_an_error():
    with closing(Runtime().scratch_file()) as scratch:
        scratch.append(b"abc")
        with pytest.raises(DataError, match="shorter"):
            scratch.read_into(1, bytearray(3))


def test_a_new_runtime_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(Runtime(2, "scratch"))) == Runtime(2, "scratch")


def test_no_threads_are_refused():
    with pytest.raises(UsageError, match="1 or more"):
        Runtime(0)


def test_results_do_not_pile_up_behind_a_worker_that_gets_no_turn():
    runtime, is_free = Runtime(threads=2), threading.Event()
    wait = runtime.start(is_free.wait)
    try:
        results = [weakref.ref(result) for result in runtime.map(lambda item: {item}, range(20))]
        assert not any(result() for result in results)
    finally:
        is_free.set()
    wait()


def test_the_workers_end_with_their_runtime():
    before, runtime = set(threading.enumerate()), Runtime(3)
    assert sum(runtime.map(abs, range(10))) == 45
    workers = set(threading.enumerate()) - before
    del runtime
    for worker in workers:
        worker.join(10)
    assert len(workers) == 2 and not any(worker.is_alive() for worker in workers)


def test_an_abandoned_map_begins_no_more_tasks():
    runtime, is_free, done = Runtime(threads=2), threading.Event(), []
    wait = runtime.start(is_free.wait)
    with closing(runtime.map(done.append, range(20))) as results:
        next(results)
    is_free.set()
    wait()
    reached = threading.Event()
    runtime.start(reached.set)  # the worker comes to this after the abandoned ones
    assert reached.wait(10) and done == [0]
