from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.store.database import Database
from app.store.schema import Base


def test_migrations_build_the_tables_that_the_code_declares(tmp_path, store):
    database = Database(store.get("database_url") or tmp_path / "100% odd name.db")
    database.migrate()
    database.migrate()
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
    database.close()
