"""Names, versions and aliases.

Every change first advances the catalog's revision. That puts changes in one order, and lets each
replica learn from a single row whether anything has changed.

Whoever moves `live` also settles it against the jobs that were submitted before, so none undoes the move.
"""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from rsvr.core.common.errors import suggest
from rsvr.service.common.refs import LIVE, Ref
from rsvr.service.common.refusals import Conflict, Damaged, NotFound
from rsvr.service.storage import blobs
from rsvr.service.storage.database import Database, Row, advance, page
from rsvr.service.storage.endings import end_job
from rsvr.service.storage.schema import aliases, counters, jobs, models, versions

_REVISION = "catalog"
_LARGEST_VERSION = 2**31 - 1


class Listing(NamedTuple):
    """What is stored under one name."""

    versions: list[int]
    aliases: dict[str, int]

    def aliases_of(self, version: int) -> list[str]:
        return [alias for alias, target in self.aliases.items() if target == version]


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def revision(self) -> int:
        with self._database.read() as connection:
            return _count(connection, _REVISION)

    def find(self, ref: Ref) -> Row:
        with self._database.read() as connection:
            return _find(connection, ref)

    def read(self, version: Row, blob: str) -> bytes:
        """One of that version's blobs."""
        try:
            return blobs.read(self._database, blob)
        except NotFound:
            self.find(Ref(version.name, version.version))  # It may have just been deleted.
            raise Damaged(version.name, version.version, "Part of it is missing from the database.") from None

    def options_of(self, version: Row) -> str:
        """Those of the fit that made it. A job is kept as long as its version."""
        with self._database.read() as connection:
            options: str | None = connection.scalar(sa.select(jobs.c.options).where(jobs.c.id == version.job))
        if options is None:
            raise NotFound(f"{version.name}:{version.version} has just been deleted.")
        return options

    def listing(self, name: str) -> Listing:
        with self._database.read() as connection:
            return _listing(connection, name)

    def listings(self, names: Collection[str]) -> dict[str, Listing]:
        with self._database.read() as connection:
            return _listings(connection, names)

    def names(self, limit: int, offset: int) -> tuple[int, list[str]]:
        with self._database.read() as connection:
            total, rows = page(connection, _names(), limit, offset)
        return total, [row.name for row in rows]

    def versions(self, name: str, limit: int, offset: int) -> tuple[int, list[Row]]:
        query = versions.select().where(versions.c.name == name).order_by(versions.c.version.desc())
        with self._database.read() as connection:
            return page(connection, query, limit, offset)

    def lock(self, connection: sa.Connection) -> None:
        """Nobody else changes the catalog until this transaction ends. Lock it before any job."""
        advance(connection, _REVISION)

    def has(self, connection: sa.Connection, name: str, version: int) -> bool:
        return bool(connection.scalar(sa.select(sa.exists().where(_is(name, version)))))

    def add_fitted(self, connection: sa.Connection, job: Row, **columns: str) -> tuple[int, str | None]:
        """The job's version; and why it is not live, if it was meant to be. The caller holds the lock."""
        version = self._add(connection, job.model, job=job.id, **columns)
        if not job.promote:
            return version, None
        model = connection.execute(models.select().where(models.c.name == job.model)).one()
        if job.number <= model.settled_through:
            return version, model.settled_by
        self._point(connection, job.model, LIVE, version)
        _settle(connection, job.model, job.number, "a later submission already had")
        return version, None

    def add_imported(self, name: str, model: bytes, summary: str, *, promote: bool) -> int:
        with blobs.write_with(self._database, model) as (connection, [blob]):
            self.lock(connection)
            version = self._add(connection, name, model_blob=blob, summary=summary)
            if promote:
                self._point(connection, name, LIVE, version)
                _settle_by_hand(connection, name, f"version {version} was imported")
            return version

    def set_alias(self, name: str, alias: str, version: int) -> None:
        with self._database.write() as connection:
            self.lock(connection)
            _find(connection, Ref(name, version))
            self._point(connection, name, alias, version)
            if alias == LIVE:
                _settle_by_hand(connection, name, f"version {version} was made live")

    def delete_alias(self, name: str, alias: str) -> None:
        with self._database.write() as connection:
            self.lock(connection)
            _find(connection, Ref(name, alias=alias))
            connection.execute(aliases.delete().where(aliases.c.name == name, aliases.c.alias == alias))
            if alias == LIVE:
                _settle_by_hand(connection, name, "the alias 'live' was removed")

    def delete_version(self, name: str, version: int) -> None:
        with self._database.write() as connection:
            self.lock(connection)
            _find(connection, Ref(name, version))
            if in_use := _listing(connection, name).aliases_of(version):
                raise Conflict(
                    f"The alias {in_use[0]!r} points at {name}:{version}. Move or delete the alias first."
                )
            _delete_versions(connection, _is(name, version))

    def delete_all(self, name: str) -> None:
        with self._database.write() as connection:
            self.lock(connection)
            _listing(connection, name)
            connection.execute(aliases.delete().where(aliases.c.name == name))
            _delete_versions(connection, versions.c.name == name)
            unfinished = jobs.select().where(jobs.c.model == name, jobs.c.finished_at.is_(None))
            for job in connection.execute(unfinished.order_by(jobs.c.number).with_for_update()).all():
                error = f"The model {name!r} was deleted after the job was submitted."
                end_job(self._database, connection, job, "cancelled", error=error)

    def _add(self, connection: sa.Connection, name: str, **columns: str) -> int:
        numbering = self._database.upsert(
            models, {"name": name, "last_version": 1}, {"last_version": models.c.last_version + 1}
        )
        version: int = connection.execute(numbering.returning(models.c.last_version)).scalar_one()
        connection.execute(
            versions.insert().values(name=name, version=version, created_at=self._database.now(), **columns)
        )
        return version

    def _point(self, connection: sa.Connection, name: str, alias: str, version: int) -> None:
        row = {"name": name, "alias": alias, "version": version}
        connection.execute(self._database.upsert(aliases, row, {"version": version}))


def _count(connection: sa.Connection, counter: str) -> int:
    value: int = connection.execute(
        sa.select(counters.c.value).where(counters.c.name == counter)
    ).scalar_one()
    return value


def _settle(connection: sa.Connection, name: str, last_job: int, reason: str) -> None:
    connection.execute(
        models.update().where(models.c.name == name).values(settled_through=last_job, settled_by=reason)
    )


def _settle_by_hand(connection: sa.Connection, name: str, act: str) -> None:
    _settle(connection, name, _count(connection, "jobs"), f"{act} after the job was submitted")


def _is(name: str, version: int) -> sa.ColumnElement[bool]:
    if not 0 < version <= _LARGEST_VERSION:
        return sa.false()
    return sa.and_(versions.c.name == name, versions.c.version == version)


def _names() -> sa.Select[str]:
    return sa.select(versions.c.name).distinct().order_by(versions.c.name)


def _find(connection: sa.Connection, ref: Ref) -> Row:
    name, alias = ref.name, ref.alias or LIVE
    if ref.version is not None:
        query = versions.select().where(_is(name, ref.version))
    else:
        query = versions.select().join(aliases).where(aliases.c.name == name, aliases.c.alias == alias)
    if row := connection.execute(query).first():
        return row

    listing = _listing(connection, name)
    newest = listing.versions[-1]
    if ref.version is not None:
        raise NotFound(f"The model {name!r} has no version {ref.version}. Its newest is {newest}.")
    if alias == LIVE:
        raise NotFound(
            f"The model {name!r} has no live version. Ask for {name}:{newest}, or set its alias 'live'."
        )
    raise NotFound(f"The model {name!r} has no alias {alias!r}.{suggest(alias, listing.aliases)}")


def _listing(connection: sa.Connection, name: str) -> Listing:
    if listing := _listings(connection, [name]).get(name):
        return listing
    raise NotFound(f"There is no model {name!r}.{suggest(name, connection.scalars(_names().limit(1000)))}")


def _listings(connection: sa.Connection, names: Collection[str]) -> dict[str, Listing]:
    # One statement, so that versions and aliases are from the same moment.
    query = (
        sa.select(versions.c.name, versions.c.version, aliases.c.alias)
        .outerjoin(aliases)
        .where(versions.c.name.in_(names))
        .order_by(versions.c.name, versions.c.version, aliases.c.alias)
    )
    listings: dict[str, Listing] = {}
    for name, version, alias in connection.execute(query):
        listing = listings.setdefault(name, Listing([], {}))
        if listing.versions[-1:] != [version]:
            listing.versions.append(version)
        if alias:
            listing.aliases[alias] = version
    return listings


def _delete_versions(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    owned = (versions.c.model_blob, versions.c.table_blob, versions.c.verdicts_blob)
    rows = connection.execute(versions.delete().where(which).returning(*owned)).all()
    blobs.discard(connection, [blob for row in rows for blob in row])
