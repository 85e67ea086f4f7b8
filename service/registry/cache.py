"""The loaded models, and which of them each reference means at present."""

import math
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from time import monotonic

from rsvr.core.common.errors import InputError
from rsvr.core.formats.archive import load_model
from rsvr.core.model.model import Model
from rsvr.service.common.refs import LIVE, Ref
from rsvr.service.common.refusals import Damaged, NotFound
from rsvr.service.registry.usage import Usage, keep_series
from rsvr.service.settings import Settings
from rsvr.service.storage.catalog import Catalog
from rsvr.service.storage.database import Database

MAX_MODELS = 1000


@dataclass(slots=True, eq=False)
class Loaded:
    name: str
    version: int
    model: Model
    usage: Usage
    used_at: float = 0

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"


class ModelCache:
    """Readers take no lock and never touch the database, so they carry on while it is down."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._max_bytes = settings.model_cache_bytes
        self._catalog = Catalog(database)
        self._by_ref: dict[str, Loaded] = {}  # Replaced whole, never changed.
        self._revision = -1
        self._moved: set[str] = set()  # References that were served, and now mean a version not loaded.
        self._stored_names: list[str] = []
        self._indexing = threading.RLock()
        self._loading = threading.Lock()

    def __len__(self) -> int:
        return len(set(self._by_ref.values()))

    def get(self, ref: str) -> Loaded | None:
        loaded = self._by_ref.get(ref)
        if loaded is not None:
            loaded.used_at = monotonic()
        return loaded

    def load(self, ref: str) -> Loaded:
        try:
            return self._load(ref)
        except NotFound:  # The alias may have moved, and its old version gone, between two reads.
            return self._load(ref)

    def refresh(self) -> None:
        """Catch up with every change that is already committed."""
        if self._catalog.revision() != self._revision:
            self._index()

    def follow_changes(self) -> None:
        """Refresh, and load the new versions of models in use before a request has to."""
        self.refresh()
        while self._moved:
            with suppress(NotFound):
                self.load(self._moved.pop())

    def start_series(self) -> None:
        """Give stored models their series before use, since Prometheus counts only from a 0 that it saw."""
        _, names = self._catalog.names(MAX_MODELS, 0)
        with self._indexing:
            self._stored_names = names
            self._keep_series()

    def _load(self, ref: str) -> Loaded:
        row = self._catalog.find(Ref.parse(ref))
        with self._loading:  # A burst of requests for one model loads it once.
            loaded = self.get(f"{row.name}:{row.version}")
            if loaded is None:
                try:
                    model = load_model(self._catalog.read(row, row.model_blob))
                except InputError as error:  # It could be loaded when it was stored.
                    raise Damaged(row.name, row.version, str(error)) from None
                with self._indexing:  # so that its series is not removed before it is indexed
                    usage = Usage(row.name, partial(self._live_bias, row.name))
                    loaded = Loaded(row.name, row.version, model, usage, monotonic())
                    self._index(loaded)
        # The database may be ahead of the index. No later request may get an older answer than this one.
        self.refresh()
        return loaded

    def _live_bias(self, name: str) -> float:
        live = self._by_ref.get(name)
        return live.usage.recent_bias if live else math.nan

    def _index(self, *new: Loaded) -> None:
        with self._indexing:
            revision = self._catalog.revision()
            candidates = {*self._by_ref.values(), *new}
            kept = self._most_recent(candidates)
            listings = self._catalog.listings({loaded.name for loaded in kept})
            by_ref: dict[str, Loaded] = {}
            for loaded in kept:
                listing = listings.get(loaded.name)
                if listing and loaded.version in listing.versions:
                    aliases = listing.aliases_of(loaded.version)
                    refs = [loaded.ref, *(f"{loaded.name}@{alias}" for alias in aliases)]
                    by_ref |= dict.fromkeys(refs + [loaded.name] * (LIVE in aliases), loaded)
            self._moved.update(ref for ref in self._by_ref.keys() - by_ref if self._by_ref[ref] in kept)
            self._by_ref = by_ref
            self._revision = revision
            self._keep_series()

    def _keep_series(self) -> None:
        keep_series({*self._stored_names, *(loaded.name for loaded in self._by_ref.values())})

    def _most_recent(self, candidates: set[Loaded]) -> set[Loaded]:
        """Those that fit the cache. The latest is kept even if it alone does not."""
        kept: set[Loaded] = set()
        size = 0
        for loaded in sorted(candidates, key=lambda loaded: -loaded.used_at)[:MAX_MODELS]:
            size += loaded.model.nbytes
            if kept and size > self._max_bytes:
                break
            kept.add(loaded)
        return kept
