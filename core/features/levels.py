"""Which cells mean the same level of a category."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Indices
from rsvr.core.tables.cells import LETTER_CASES, NO_LEVEL, Cells, as_series

Cell = str | int | float | None
_DECIMAL = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_BOOLEANS = {"yes": "true", "no": "false"}
_WHOLE = re.compile(r"(-?[0-9]+)\.0+")

PLAIN_LETTERS = " -~À-įĴ-ľŁ-ňŊ-žЀ-џ一-鿿"
"""Ranges of characters that Unicode's normal form leaves alone, and whose cases map one to one."""


def distinct_cells(cells: Cells) -> tuple[list[Cell], Indices]:
    """The distinct cells, and each row's position among them."""
    series = as_series(cells)
    if series.dtype.is_temporal():
        series = series.dt.to_string("iso")
    if series.dtype != pl.String:
        series = series.fill_nan(None) if series.dtype.is_float() else series
        ranks = series.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        distinct = series.drop_nulls().unique().sort().to_list()
        return ([None, *distinct], ranks) if series.has_nulls() else (distinct, ranks - 1)
    series = series.fill_null("")
    texts = series.unique()
    return texts.to_list(), series.cast(pl.Enum(texts)).to_physical().to_numpy().astype(np.int64)


def find_levels(cells: Cells) -> tuple[list[str], Indices]:
    """The levels in sorted order, and each row's position among them."""
    distinct, positions = distinct_cells(cells)
    spellings = [_spelling(cell) for cell in distinct]
    keys = [_key(spelling) for spelling in spellings]
    # In order of key, then of use, so that a level's commonest spelling stands.
    uses = np.bincount(positions).tolist()
    level_of = {key: spelling for key, _, spelling in sorted(zip(keys, uses, spellings, strict=True))}
    position_of = {key: position for position, key in enumerate(level_of)}
    return list(level_of.values()), np.array([position_of[key] for key in keys])[positions]


def spellings_of(levels: Sequence[str]) -> set[str]:
    """Among them is every text of `PLAIN_LETTERS` that means one of the levels, or a missing value.

    That is, apart from further spaces, and from zeros after a whole number's point.
    """
    words = {*_BOOLEANS, *_BOOLEANS.values(), "none", *(level.removesuffix(".") for level in levels)}
    cased = {spell(word.lower()) + end for word in words for spell in LETTER_CASES for end in ("", ".")}
    letters = ([{letter, letter.upper()} for letter in word] for word in (*NO_LEVEL, *_BOOLEANS))
    in_any_case = {"".join(spelling) for word in letters for spelling in product(*word)}
    return {*levels, *cased, *in_any_case, "0", "1"}


def find_labels(cells: Cells) -> Indices:
    """A number for each spelling. Unlike levels, identifiers differ if only their letter case does."""
    distinct, positions = distinct_cells(cells)
    return pl.Series([*map(_spelling, distinct)]).rank("dense").to_numpy().astype(np.int64)[positions]


class Lookup:
    """Finds a cell's level. The position past the last level means that there is none."""

    def __init__(self, levels: Sequence[str], vectors: Sequence[Sequence[float]]) -> None:
        self.vectors = np.array(vectors)
        self._unseen = len(levels)
        self._by_key = {_key(level): position for position, level in enumerate(levels)}
        if self._by_key.keys() - {""} == {"true", "false"}:
            self._by_key |= {"1": self._by_key["true"], "0": self._by_key["false"]}
        # Unless training had both, "None" and a missing value stand for each other.
        for key, other in (("", "none"), ("none", "")):
            if other in self._by_key:
                self._by_key.setdefault(key, self._by_key[other])
        # Most cells are spelled just as their level is.
        self._by_level: dict[Cell, int | None] = {
            level: self._by_key.get(_key(_spelling(level))) for level in levels
        }
        # A program that held the code 007 as a number sends 7.
        self._by_value = defaultdict(list)
        for position, level in enumerate(levels):
            if _DECIMAL.fullmatch(level):
                self._by_value[float(level)].append(position)

    def position(self, cell: Cell) -> int:
        position = self._by_level.get(cell)
        if position is None:
            position = self._by_key.get(_key(_spelling(cell)))
        if position is not None:
            return position
        equal = self._by_value.get(cell, []) if isinstance(cell, int | float) else []
        return equal[0] if len(equal) == 1 else self._unseen


def _spelling(cell: Cell) -> str:
    text = unicodedata.normalize("NFKC", " ".join(str(cell).split()))
    if cell is None or text.lower() in NO_LEVEL:
        return ""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def _key(spelling: str) -> str:
    """Male, male and MALE are one word, but mW and MW, or the codes a7 and A7, are two."""
    word = spelling.removesuffix(".")
    is_word = len(word) > 2 and word.replace(" ", "").isalpha()
    key = word.lower() if is_word and any(word == spell(word) for spell in LETTER_CASES) else spelling
    return _BOOLEANS.get(key.lower(), key)
