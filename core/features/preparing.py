"""Checks a training table, and fits its encoding."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.common.wording import count, listing, quote
from rsvr.core.features.column_options import NO_TIME, ColumnOptions, ColumnType
from rsvr.core.features.dataset import Dataset
from rsvr.core.features.encoding import Encoding
from rsvr.core.features.examining import Candidate, Finding
from rsvr.core.features.roles import read_target, read_weights
from rsvr.core.features.timeline import Order, find_timeline
from rsvr.core.features.usefulness import CONSTANT, EMPTY, mirrors_target
from rsvr.core.tables.cells import describe_cells, filter_cells, map_if_long
from rsvr.core.tables.limits import Limits
from rsvr.core.tables.names import find_column
from rsvr.core.tables.table import Table

_MOST_WARNINGS = 12
_SMALL, _NARROW = 5000, 32  # in rows, and in columns of X


def prepare(table: Table, options: ColumnOptions, limits: Limits | None = None) -> Dataset:
    """Checks a training table, fits its encoding, and encodes it if the matrix is within the limits."""
    options = _with_exact_names(options, table)
    target, source = options.target, table.source
    warnings = list(source.warnings)
    if source.repeated:
        warnings.append(
            f"Columns share the names {listing(source.repeated, 5)}; the later ones are numbered."
        )

    reading = read_target(target, table.cells[target], source)
    if reading.unreadable is not None and reading.unreadable.any():
        where = describe_cells(table.cells[target], reading.unreadable)
        warnings.append(f"The target {quote(target)} has no finite number in {where}.")
    rows, weights = _rows_to_fit(table, options, reading.values, warnings)
    y = reading.values[rows]

    inputs = options.features or [name for name in table.columns if name not in (target, options.weight)]
    candidates = [name for name in inputs if name not in options.ignore]
    if not candidates:
        raise InputError(f"The table has no column to predict {quote(target)} from.")
    findings = _examine(table, candidates, options, rows, y)
    left_out = _left_out(findings, options)
    timeline, roles = find_timeline(
        {name: finding for name, finding in findings.items() if name not in left_out},
        options,
        lambda name, kind: _examine(table, [name], options, rows, y, kind)[name],
    )
    findings |= {name: finding for name, finding in roles.items() if name in findings}
    if len(y) <= _SMALL:
        findings |= _with_indicators({name: each for name, each in findings.items() if name not in left_out})
    used = [finding for name, finding in findings.items() if name not in left_out]
    encoding = Encoding(
        target=target,
        target_notation=reading.notation,
        inputs=inputs,
        columns=[finding.column for finding in used],
        ignored=options.ignore,
        timeline=timeline,
        notes={name: _note(name, options, findings, left_out) for name in table.columns},
    )
    if limits is not None:
        _check_size(encoding, len(table), limits)
    X = _training_matrix(encoding, used)
    warnings += _column_warnings(findings, left_out, encoding, X, y)
    order = Order.of(timeline, {name: (finding.column, finding.values) for name, finding in roles.items()})
    groups = None if timeline.group is None else roles[timeline.group].values.astype(np.int64)
    levels = {each.column.name: each.values.astype(np.int64) for each in used if each.held_out is not None}
    order = order.filled(encoding.column(timeline.time))
    return Dataset(encoding, X, y, weights, rows, len(table), order, groups, warnings, levels)


def _with_exact_names(options: ColumnOptions, table: Table) -> ColumnOptions:
    def exact(name: str, role: str) -> str:
        found = find_column(name, table.cells, role)
        if found in table.source.repeated and role in ("target", "weight"):
            raise InputError(f"The {role} {quote(name)} is repeated: more than one column has that name.")
        return found

    target = exact(options.target, "target")
    weight = None if options.weight is None else exact(options.weight, "weight")
    features = None if options.features is None else [exact(name, "feature") for name in options.features]
    ignore = list(dict.fromkeys(exact(name, "ignored column") for name in options.ignore))
    types = {exact(name, "typed column"): kind for name, kind in options.types.items()}
    if features == []:
        raise InputError("The option features is empty; leave it out to use all usable columns.")
    seen = set()
    for name in [target, *([] if weight is None else [weight]), *(features or [])]:
        if name in seen:
            raise InputError(f"Column {quote(name)} is named twice among target, weight and features.")
        seen.add(name)
    if both := [name for name in ignore if name == target or name in (features or ())]:
        role = "the target" if both[0] == target else "among the features"
        raise InputError(f"Column {quote(both[0])} cannot be ignored, since it is {role}.")
    if types.get(target, "number") != "number":
        raise InputError(
            f"The target {quote(target)} must be a number, but types makes it a {types[target]}."
        )
    is_unordered = options.time == NO_TIME
    time = options.time if options.time is None or is_unordered else exact(options.time, "time")
    group = None if options.group is None else exact(options.group, "group")
    if target in (time, group) or (time is not None and time == group):
        raise InputError("The target, the time and the group must be three different columns.")
    return ColumnOptions(
        target=target, features=features, ignore=ignore, types=types, time=time, group=group, weight=weight
    )


def _check_size(encoding: Encoding, rows: int, limits: Limits) -> None:
    """A category or a time takes several columns of X, so a table within the limits may still pass them."""
    if 8 * rows * encoding.width > limits.max_bytes:
        raise TooLargeError(
            f"Encoded, the table has {count(rows, 'row')} of {encoding.width:,} numbers, which passes the "
            f"limit of {limits.max_bytes:,} bytes. Send fewer rows, or ignore some columns."
        )


def _rows_to_fit(
    table: Table, options: ColumnOptions, targets: Floats, warnings: list[str]
) -> tuple[Indices, Floats]:
    if options.weight is None:
        weights = np.ones(len(table))
    else:
        weights = read_weights(options.weight, table.cells[options.weight], table.source, targets)
    no_target = np.isnan(targets)
    for reason, skipped in (("no target", no_target), ("a weight of 0", (weights == 0) & ~no_target)):
        if len(places := np.flatnonzero(skipped)):
            first = ", ".join(map(str, places[:5])) + (", …" if len(places) > 5 else "")
            warnings.append(f"Skipped {count(len(places), 'row')} with {reason} (row {first}).")
    rows = np.flatnonzero(~no_target & (weights > 0))
    if len(rows) < 2:
        needs = f"a value of {quote(options.target)}" + (" and weights above zero" if options.weight else "")
        raise InputError(
            f"A fit needs at least 2 rows with {needs}; the table has {count(len(rows), 'sample')}."
        )
    return rows, weights[rows]


def _examine(
    table: Table,
    names: list[str],
    options: ColumnOptions,
    rows: Indices,
    y: Floats,
    kind: ColumnType | None = None,
) -> dict[str, Finding]:
    fitted = np.zeros(len(table), dtype=np.bool_)
    fitted[rows] = True

    def examine(name: str) -> Finding | InputError:
        cells = table.cells[name] if len(rows) == len(table) else filter_cells(table.cells[name], fitted)
        declared = options.types.get(name, "category" if name in table.source.categorical else None)
        try:
            return Candidate(name, cells, table.source, rows, y).examine(kind or declared)
        except InputError as error:
            return error  # so that the first column's is raised, whichever thread is quicker

    findings = {}
    for name, found in zip(names, map_if_long(examine, names, len(rows)), strict=True):
        if isinstance(found, InputError):
            raise found
        findings[name] = found
    return findings


def _left_out(findings: Mapping[str, Finding], options: ColumnOptions) -> dict[str, str]:
    """The reason for each column that is left out. At least one column stays."""
    asked_for = {*(options.features or ()), *options.types}
    useless = {
        name: finding.useless
        for name, finding in findings.items()
        if finding.useless and (finding.useless in (EMPTY, CONSTANT) or name not in asked_for)
    }
    if len(useless) < len(findings):
        return useless
    for hopeless in ((EMPTY, CONSTANT), (EMPTY,)):
        fewer = {name: reason for name, reason in useless.items() if reason in hopeless}
        if len(fewer) < len(findings):
            for name in useless.keys() - fewer.keys():
                findings[name].warnings.append(
                    f"Column {quote(name)} is used for want of a better one, though {useless[name]}."
                )
            return fewer
    raise InputError(f"Every feature is empty: {listing(list(findings))}.")


def _with_indicators(used: dict[str, Finding]) -> dict[str, Finding]:
    """Indicators for categories of many levels too, if X stays narrow. A few rows describe a level poorly."""
    many = {name: each for name, each in used.items() if each.held_out is not None}
    width = sum(each.column.width for each in used.values())
    width += sum(len(np.unique(each.values)) - 2 for each in many.values())
    return {name: each.as_indicators() for name, each in many.items()} if width <= _NARROW else {}


def _note(
    name: str, options: ColumnOptions, findings: Mapping[str, Finding], left_out: Mapping[str, str]
) -> str:
    if name in left_out:
        return f"Left out because {left_out[name]}."
    if name in findings:
        return f"{findings[name].note}."
    if name in (options.target, options.weight):
        return "The target." if name == options.target else "The row weights."
    if name in options.ignore:
        return "Left out because the option ignore names it."
    return "Left out because it is not among the chosen features."


def _training_matrix(encoding: Encoding, used: list[Finding]) -> Floats:
    X = encoding.encode_values([finding.values for finding in used]).X
    first = 0
    for finding in used:
        if finding.held_out is not None:
            X[:, first] = finding.held_out
        first += finding.column.width
    return X


def _column_warnings(
    findings: Mapping[str, Finding], left_out: Mapping[str, str], encoding: Encoding, X: Floats, y: Floats
) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name)
    warnings = [
        f"Left out {listing(names, 12)}, because {reason if len(names) == 1 else 'each' + reason[2:]}."
        for reason, names in by_reason.items()
    ]
    if len(encoding.columns) > 1 and len(mirrors := mirrors_target(X, y)):
        names = [encoding.features[owner] for owner in np.unique(encoding.owners[mirrors])]
        warnings.append(
            f"The target is all but equal to {listing(names, 5)}, up to units. If that is not known when "
            "you predict, it leaks the answer: leave it out with the option ignore."
        )
    others = [warning for finding in findings.values() for warning in finding.warnings]
    if len(others) > _MOST_WARNINGS:
        others[_MOST_WARNINGS:] = [f"There are {count(len(others) - _MOST_WARNINGS, 'more such warning')}."]
    return warnings + others
