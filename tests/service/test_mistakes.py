"""A mistake in setting up is refused with its reason, and costs no data."""

import gzip
import re
import shutil
from pathlib import Path

import pytest
from pydantic import ValidationError
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from app.errors import InputError
from app.services import backups
from app.services.importing import import_table
from app.settings import Settings
from app.tables.options import ReadOptions
from app.web import pages
from tests.server import command
from tests.service.workspaces import prepared, with_a_dataset


@pytest.mark.parametrize(
    "rest",
    ["", ":/u:pw@h/d", "://u:pw/d", "://u:p@w@h/d", "://u:pw@h:x/d", ":///d?host=/run&port=x"],
)
def test_a_malformed_database_url_is_refused(rest):
    with pytest.raises(ValidationError, match="USER:PASSWORD"):
        Settings(database_url=f"postgresql{rest}")


@pytest.mark.parametrize("rest", ["u:p%40/:w@h:1/d", "u@[::1]:1/d", "/d?port=1&host=/run", "h"])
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


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_restore_brings_back_files_whose_record_survived(tmp_path):
    workspace, folder = with_a_dataset(tmp_path)
    backups.back_up(workspace, file := tmp_path / "backup.tar")
    before = contents(folder)
    shutil.rmtree(folder)
    assert [backups.restore(workspace, file).datasets for _ in range(2)] == [1, 0]
    assert contents(folder) == before
    file.write_bytes(gzip.compress(file.read_bytes())[:-200])
    with pytest.raises(InputError, match="damaged"):
        backups.restore(workspace, file)


def test_a_failed_move_to_another_database_keeps_the_files(tmp_path, new_postgres):
    old, folder = with_a_dataset(tmp_path)
    backups.back_up(old, file := tmp_path / "backup.tar")
    before, new = contents(folder), prepared(old.root, database_url=new_postgres())
    with new.database.session() as session:
        session.execute(text("ALTER TABLE datasets ADD CHECK (n_rows < 0)"))
    with pytest.raises(DBAPIError):
        backups.restore(new, file)
    assert contents(folder) == before


def test_a_directory_and_a_database_must_belong_together(tmp_path, new_postgres):
    with_a_dataset(tmp_path, database_url=(url := new_postgres()))
    elsewhere = prepared(tmp_path / "elsewhere", database_url=url)
    for wrong in elsewhere, prepared(tmp_path / "data"):
        with pytest.raises(InputError, match="has none of"):
            import_table(wrong, tmp_path / "table.csv", None, ReadOptions())
        with pytest.raises(InputError, match="has none of"):
            backups.back_up(wrong, tmp_path / "backup.tar")
    assert "--data-dir" in command(elsewhere.root, "worker", status=1, database_url=url)


def test_a_worker_that_would_take_no_runs_says_so(tmp_path):
    assert "LEASTWISE_WORKERS" in command(tmp_path, "worker", status=1, workers=0)


def test_the_public_path_cannot_be_one_of_the_routes():
    sources = "".join(path.read_text("utf-8") for path in Path(pages.__path__[0]).glob("*.py"))
    routes = re.findall(r'@router\.\w+\("/(\w+)', sources)
    assert "runs" in routes
    for first in "api", "static", "healthz", *routes:
        with pytest.raises(ValidationError, match="itself"):
            Settings(public_url=f"https://example.org/{first}/")
    assert Settings(public_url="https://example.org/team/runs").public.path == "/team/runs"


def test_slips_on_the_command_line_are_put_in_words(tmp_path):
    workspace, _ = with_a_dataset(tmp_path)
    dataset = import_table(workspace, tmp_path / "table.csv", "caf\udce9", ReadOptions())
    assert dataset.name == "caf\ufffd"
    with pytest.raises(InputError, match="no folder"):
        backups.back_up(workspace, tmp_path / "absent" / "backup.tar")
    with pytest.raises(ValidationError, match="an address such as"):
        Settings(public_url="example.org")
