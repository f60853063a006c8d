import pytest
from hypothesis import HealthCheck, settings

from tests.server import serve

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-browser", action="store_true", help="fail if there is no Chromium")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server") / "data") as running:
        yield running
        assert "Traceback" not in running.log


@pytest.fixture(scope="session")
def plant(server):
    return server.upload({"year": [1, 1.5, 2, 2.5, 3], "height": [1, 1.2, 2, 2.2, 2.5]})
