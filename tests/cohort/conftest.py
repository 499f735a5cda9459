import pytest

from tests.stats.bench import Bench


@pytest.fixture
def bench(tmp_path, capfd):
    return Bench(tmp_path, capfd)
