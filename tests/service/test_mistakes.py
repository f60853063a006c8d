"""A mistake in setting up is refused with its reason, and costs no data."""

import pytest
from pydantic import ValidationError

from app.settings import Settings
from tests.server import command


@pytest.mark.parametrize("rest", ["", ":/u:pw@h/d", "://u:pw/d", "://u:p@w@h/d", "://u:pw@h:x/d"])
def test_a_malformed_database_url_is_refused(rest):
    with pytest.raises(ValidationError, match="USER:PASSWORD"):
        Settings(database_url=f"postgresql{rest}")


@pytest.mark.parametrize("rest", ["u:p%40/:w@h:1/d", "u@[::1]:1/d", "/d?host=/run", "h"])
def test_every_form_of_database_url_is_taken(rest):
    assert Settings(database_url=f"postgresql://{rest}").database_url


def test_a_database_that_cannot_be_used_says_why(tmp_path, postgres):
    url = postgres.replace("postgres@", "postgres:hunter2@") + "_typo"
    said = command(tmp_path, "worker", status=1, database_url=url)
    assert said.endswith('"postgres_typo" does not exist')
    assert "hunter2" not in said
    (tmp_path / "leastwise.db").write_text("something else" * 100)
    said = command(tmp_path, "worker", status=1)
    assert said == "The database cannot be used: file is not a database"
