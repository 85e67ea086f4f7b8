import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from rsvr.core.common.errors import InputError
from rsvr.service.common.refusals import Conflict, NotFound, Unavailable
from rsvr.service.settings import Settings
from rsvr.service.storage import blobs, schema
from rsvr.service.storage.catalog import Catalog
from rsvr.service.storage.database import Database
from rsvr.service.storage.ledger import Ledger
from rsvr.service.storage.migrate import alembic_config, open_database
from rsvr.service.storage.schema import metadata


def revision_after_opening(settings):
    with open_database(settings) as database:
        return Catalog(database).revision()


def test_the_migrations_equal_the_schema(database):
    def is_ours(name, kind, _):  # In SQLite, DBOS's tables stand beside ours.
        return kind != "table" or name in metadata.tables or not database.is_sqlite

    with database.read() as connection:
        options = {"include_name": is_ours, "compare_server_default": True}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []


def write_first_schema(connection):
    """Each of two models has a queued job from before its live version, and one from after it."""
    command.upgrade(alembic_config(connection), "0001")
    old = sa.MetaData()
    old.reflect(connection)

    def insert(table, **row):
        connection.execute(old.tables[table].insert().values(row))

    insert("blobs", id="file", chunks=2)
    for number in range(2):
        insert("chunks", blob="file", number=number, data="süd".encode())
    usual = {"promote": True, "options": "{}", "warnings": [], "lane": "quick", "priority": 1, "stage": ""}
    usual |= dict.fromkeys(["turn", "attempts", "crashes", "lost_workers", "fraction"], 0)
    for number, model in enumerate(["fitted"] * 3 + ["imported"] * 2, 1):
        status = "succeeded" if number == 2 else "queued"
        insert("jobs", id=str(number), number=number, model=model, status=status, created_at=number, **usual)
    for name, job, moment in ("fitted", "2", 3.5), ("imported", None, 4.5):
        insert("models", name=name, last_version=1)
        insert("versions", name=name, version=1, job=job, created_at=moment, summary="{}", model_blob="file")
        insert("aliases", name=name, alias="live", version=1)


def test_the_first_schema_keeps_its_order_of_jobs_and_gets_its_sizes(settings):
    with closing(Database(settings)) as database, database.write() as connection:
        write_first_schema(connection)
    with open_database(settings) as database:
        ledger = Ledger(database, settings)
        assert [job.id for name in ("fitted", "imported") for job in ledger.going_live(name)] == ["3", "5"]
        assert blobs.read(database, "file") == "südsüd".encode()
        with database.write() as connection:
            connection.execute(schema.chunks.update().values(data=b"s"))
        with pytest.raises(NotFound):
            blobs.read(database, "file")


def test_many_can_open_a_new_database_at_once(database_url):
    settings = Settings(database_url=database_url, database_timeout=60)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(revision_after_opening, [settings] * 4)) == [0] * 4


def test_a_database_from_a_newer_release_is_refused(database, settings):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer release"):
        revision_after_opening(settings)


@pytest.mark.parametrize(
    "url", ["rsvr.db", "mysql://me:hunter2@127.0.0.1/a", "sqlite://", "sqlite:///:memory:"]
)
def test_an_unusable_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="RSVR_DATABASE_URL") as refusal:
        revision_after_opening(Settings(database_url=url))
    assert "hunter2" not in str(refusal.value)


def test_a_missing_folder_is_reported(tmp_path):
    settings = Settings(database_url=f"sqlite:///{tmp_path}/missing/rsvr.db", database_timeout=0.01)
    with pytest.raises(Unavailable, match="unable to open"):
        revision_after_opening(settings)


def test_a_file_that_is_no_database_is_reported_and_kept(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("x,y\n" * 1000)
    with pytest.raises(Unavailable, match="not a database"):
        revision_after_opening(Settings(database_url=f"sqlite:///{table}", database_timeout=0.01))
    assert table.read_text() == "x,y\n" * 1000


def test_an_sqlite_that_is_too_old_is_refused_by_name(sqlite_url, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Conflict, match=r"needs 3\.35"):
        revision_after_opening(Settings(database_url=sqlite_url))


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_postgresql_that_is_not_in_utf8_is_refused_by_name(postgresql_url, encoding):
    server, _, name = postgresql_url.rpartition("/")
    with psycopg.connect(postgresql_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}_old ENCODING '{encoding}' TEMPLATE template0")
    with pytest.raises(Conflict, match=f"{encoding}, but rsvr needs UTF-8"):
        revision_after_opening(Settings(database_url=f"{server}/{name}_old"))


def test_a_role_that_may_not_create_is_told_what_to_be_granted(postgresql_url):
    name = postgresql_url.rpartition("/")[2]
    settings = Settings(database_url=postgresql_url.replace("rsvr@", f"{name}@"))
    with psycopg.connect(postgresql_url, autocommit=True) as owner:
        owner.execute(f"CREATE ROLE {name} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        for missing, place in [("a schema", f"DATABASE {name}"), ("tables", "SCHEMA public")]:
            with pytest.raises(Conflict, match=f"'{name}' may not create {missing}"):
                revision_after_opening(settings)
            owner.execute(f"GRANT CREATE ON {place} TO {name}")
    assert revision_after_opening(settings) == 0
