import os
from pathlib import Path

import pytest

from methstream.core import lib
from methstream.runtime import Runtime
from tests.leaks import leaks_of_the_core

SHARED_DATA = Path(os.environ.get("METHSTREAM_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def core_frees_what_it_allocates():
    yield
    leaks = leaks_of_the_core()
    assert not leaks, "\n\n".join(leaks)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def on_both_paths():
    """A function's results with the instructions of every processor, and with the best of this one."""

    def results(function):
        lib.ms_allow_avx2(False)
        try:
            portable = function()
        finally:
            lib.ms_allow_avx2(True)
        return portable, function()

    return results


@pytest.fixture(params=[(1, "tiny"), (2, "tiny"), (2, "default")], ids=lambda p: f"{p[0]}-threads-{p[1]}-chunks")
def runtime(request):
    threads, chunks = request.param
    return Runtime(threads, chunk_sites=7, block_bytes=97) if chunks == "tiny" else Runtime(threads)
