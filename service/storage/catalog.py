"""Names, versions and aliases.

Every change first advances the catalog's revision. That puts changes in one order, and lets each
replica learn from a single row whether anything has changed.
"""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from rsvr.core.common.errors import suggest
from rsvr.service.common.refs import LIVE, Ref
from rsvr.service.common.refusals import Conflict, NotFound
from rsvr.service.storage import blobs
from rsvr.service.storage.database import Database, Row, advance, page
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
            query = sa.select(counters.c.value).where(counters.c.name == _REVISION)
            revision: int = connection.execute(query).scalar_one()
            return revision

    def find(self, ref: Ref) -> Row:
        with self._database.read() as connection:
            return _find(connection, ref)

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

    def add(self, connection: sa.Connection, name: str, *, promote: bool, **columns: str) -> int:
        """Store the next version of `name`, as part of the caller's transaction."""
        advance(connection, _REVISION)
        numbering = self._database.upsert(
            models, {"name": name, "last_version": 1}, {"last_version": models.c.last_version + 1}
        )
        version: int = connection.execute(numbering.returning(models.c.last_version)).scalar_one()
        connection.execute(
            versions.insert().values(name=name, version=version, created_at=self._database.now(), **columns)
        )
        if promote:
            self._point(connection, name, LIVE, version)
        return version

    def has_later_live(self, connection: sa.Connection, job: Row) -> bool:
        """Whether the live version was submitted after `job`. This holds until the transaction ends."""
        advance(connection, _REVISION)
        imported_later = sa.and_(versions.c.job.is_(None), versions.c.created_at > job.created_at)
        later = (
            sa.select(versions.c.version)
            .join(aliases)
            .outerjoin(jobs, jobs.c.id == versions.c.job)
            .where(aliases.c.name == job.model, aliases.c.alias == LIVE)
            .where(sa.or_(jobs.c.number > job.number, imported_later))
        )
        return connection.execute(later).first() is not None

    def add_imported(self, name: str, model: bytes, summary: str, *, promote: bool) -> int:
        with blobs.write_with(self._database, model) as (connection, [blob]):
            return self.add(connection, name, promote=promote, model_blob=blob, summary=summary)

    def set_alias(self, name: str, alias: str, version: int) -> None:
        with self._database.write() as connection:
            advance(connection, _REVISION)
            _find(connection, Ref(name, version))
            self._point(connection, name, alias, version)

    def delete_alias(self, name: str, alias: str) -> None:
        with self._database.write() as connection:
            advance(connection, _REVISION)
            _find(connection, Ref(name, alias=alias))
            connection.execute(aliases.delete().where(aliases.c.name == name, aliases.c.alias == alias))

    def delete_version(self, name: str, version: int) -> None:
        with self._database.write() as connection:
            advance(connection, _REVISION)
            _find(connection, Ref(name, version))
            if in_use := _listing(connection, name).aliases_of(version):
                raise Conflict(
                    f"The alias {in_use[0]!r} points at {name}:{version}. Move or delete the alias first."
                )
            _delete_versions(connection, _is(name, version))

    def delete_all(self, name: str) -> None:
        with self._database.write() as connection:
            advance(connection, _REVISION)
            _listing(connection, name)
            connection.execute(aliases.delete().where(aliases.c.name == name))
            _delete_versions(connection, versions.c.name == name)

    def _point(self, connection: sa.Connection, name: str, alias: str, version: int) -> None:
        row = {"name": name, "alias": alias, "version": version}
        connection.execute(self._database.upsert(aliases, row, {"version": version}))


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
