import secrets

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from tests.postgres import find_postgres, running_postgres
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
    purpose = "fail, and do not skip, if a program that a test needs is missing"
    parser.addoption("--require-programs", action="store_true", help=purpose)


@pytest.fixture(scope="session")
def lacking(request):
    """Call this, with the reason, when a test needs a program that cannot be run."""
    return pytest.fail if request.config.getoption("--require-programs") else pytest.skip


@pytest.fixture(scope="session")
def postgres(lacking):
    """The URL of a real server on loopback."""
    if (programs := find_postgres()) is None:
        lacking("PostgreSQL is not installed")
    with running_postgres(programs) as url:
        yield url


@pytest.fixture
def new_postgres(request):
    """Call this for the URL of an empty database."""

    def create():
        url, name = request.getfixturevalue("postgres"), f"test_{secrets.token_hex(4)}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url.rpartition('/')[0]}/{name}"

    return create


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, new_postgres):
    """The settings for an empty store of each kind."""
    return {} if request.param == "sqlite" else {"database_url": new_postgres()}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server") / "data") as running:
        yield running
        assert "Traceback" not in running.log


@pytest.fixture(scope="session")
def plant(server):
    return server.upload({"year": [1, 1.5, 2, 2.5, 3], "height": [1, 1.2, 2, 2.2, 2.5]})
