"""Stored models: their versions and aliases, and the way from a reference to a model that predicts."""

import logging
from contextlib import suppress
from dataclasses import replace

from rsvr.core.common.errors import InputError
from rsvr.core.model.findings import Findings
from rsvr.core.model.summary import ScoreOptions, Summary
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table
from rsvr.service.common.refs import LIVE, Ref, check_name
from rsvr.service.common.refusals import NotFound, Unavailable
from rsvr.service.common.views import ModelEntry, ModelVersion, Page
from rsvr.service.registry.cache import Loaded, ModelCache
from rsvr.service.storage.catalog import Catalog, Listing
from rsvr.service.storage.database import Database, Row

logger = logging.getLogger(__name__)


class Registry:
    def __init__(self, database: Database, cache: ModelCache) -> None:
        self._cache = cache
        self._catalog = Catalog(database)

    @property
    def loaded_count(self) -> int:
        return len(self._cache)

    def start_series(self) -> None:
        self._cache.start_series()

    def cached(self, ref: str) -> Loaded | None:
        """The model if it is loaded. This never blocks."""
        return self._cache.get(ref)

    def resolve(self, ref: str) -> Loaded:
        return self._cache.get(ref) or self._cache.load(ref)

    def describe(self, ref: str) -> ModelVersion:
        row = self._catalog.find(Ref.parse(ref))
        return _version_view(row, self._catalog.listing(row.name))

    def entry(self, name: str) -> ModelEntry:
        check_name(name)
        return _entry_view(name, self._catalog.listing(name))

    def page(self, limit: int = 100, offset: int = 0) -> Page[ModelEntry]:
        total, names = self._catalog.names(limit, offset)
        listings = self._catalog.listings(names)
        return Page(total=total, items=[_entry_view(name, listing) for name, listing in listings.items()])

    def versions(self, name: str, limit: int = 100, offset: int = 0) -> Page[ModelVersion]:
        check_name(name)
        total, rows = self._catalog.versions(name, limit, offset)
        listing = self._catalog.listing(name)
        return Page(total=total, items=[_version_view(row, listing) for row in rows])

    def export(self, ref: str) -> bytes:
        row = self._catalog.find(Ref.parse(ref))
        return self._catalog.read(row, row.model_blob)

    def training_table(self, ref: str) -> Table:
        row = self._fitted_here(ref)
        return Table.from_bytes(self._catalog.read(row, row.table_blob))

    def verdicts(self, ref: str) -> Verdicts:
        row = self._fitted_here(ref)
        stored = Verdicts.stored_fields(self._catalog.read(row, row.verdicts_blob))
        if "events" in stored:
            return Verdicts(**stored)
        # What format 1 did not store follows from its model and its table.
        exact = f"{row.name}:{row.version}"
        table, scorer = self.training_table(exact), self.resolve(exact).model.scorer
        return replace(scorer.score(table, ScoreOptions(), Findings()), **stored)

    def import_model(self, name: str, data: bytes, summary: str, promote: bool = True) -> ModelVersion:
        """The caller has loaded the file, under a limit on memory, and found this `summary` in it."""
        check_name(name)
        version = self._catalog.add_imported(name, data, summary, promote=promote)
        self._changed("model imported", model=name, version=version)
        return self.describe(f"{name}:{version}")

    def set_alias(self, name: str, alias: str, version: int) -> ModelEntry:
        check_name(name)
        check_name(alias, "alias")
        self._catalog.set_alias(name, alias, version)
        self._changed("alias set", model=name, alias=alias, version=version)
        return self.entry(name)

    def delete_alias(self, name: str, alias: str) -> None:
        check_name(name)
        check_name(alias, "alias")
        self._catalog.delete_alias(name, alias)
        self._changed("alias deleted", model=name, alias=alias)

    def delete(self, ref: str, all_versions: bool = False) -> None:
        target = Ref.parse(ref)
        if target.version is not None and not all_versions:
            self._catalog.delete_version(target.name, target.version)
        elif target == Ref(target.name) and all_versions:
            self._catalog.delete_all(target.name)
        else:
            raise InputError(
                f"Delete one version as {target.name}:VERSION, or every version as {target.name}?all=true."
            )
        self._changed("model deleted", model=target.name, version=target.version)

    def _fitted_here(self, ref: str) -> Row:
        row = self._catalog.find(Ref.parse(ref))
        if row.job is None:
            raise NotFound(
                f"{row.name}:{row.version} was imported, and a model file holds no training table."
            )
        return row

    def _changed(self, event: str, **fields: object) -> None:
        logger.info(event, extra=fields)
        with suppress(Unavailable):  # The change is stored, and the next poll will see it.
            self._cache.refresh()


def _entry_view(name: str, listing: Listing) -> ModelEntry:
    return ModelEntry(name=name, version=listing.aliases.get(LIVE), **listing._asdict())


def _version_view(row: Row, listing: Listing) -> ModelVersion:
    return ModelVersion(
        **dict(Summary.model_validate_json(row.summary)),
        name=row.name,
        version=row.version,
        aliases=listing.aliases_of(row.version),
        job=row.job,
        created_at=row.created_at,
    )
