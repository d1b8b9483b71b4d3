import pytest

from tests.sampling.harness import open_bench


@pytest.fixture
def bench(tmp_path):
    with open_bench(tmp_path) as opened:
        yield opened
