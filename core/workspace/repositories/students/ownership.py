"""Which student owns each row of a cohort's tables, and which values identify each student.

Unlike `build_cohort`, this never rejects its input: a cohort that cannot be scored must still be erasable.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ....dataset.layout.schema import ColumnSpec, Layout, TableSpec
from ....dataset.linkage.joins import (
    align_zero_padding,
    factorize_keys,
    find_first_matches,
    normalize_join_keys,
)
from ....dataset.linkage.table_matching import concatenate_parts, match_table_parts
from ....ingestion.parsers.normalization import compact_header
from ....ingestion.table import SourceTables, Table, TextColumn
from .keys import build_id_keys, get_row_key_prefix, is_row_key, join_text_columns

EMAIL_KIND = "email"
NO_OWNER = ""
# A column whose role declares a person identifies students if this share of its values has one holder each.
_MIN_EXCLUSIVE_VALUE_SHARE = 0.5
# Any other key must prove it, because a course code can have one student by chance.
_MIN_EXCLUSIVE_STUDENT_SHARE = 0.8
_MIN_STUDENT_COUNT = 5
_MAX_IDENTIFIER_LENGTH = 500


@dataclass(frozen=True)
class UnclaimedKeys:
    """The rows of a further table whose key `values` match no student of its own cohort.

    `header` is the table's name for the key, and `column` the cohort's. `values` is indexed by row index.
    """

    header: str
    column: str
    is_identifier: bool
    values: pd.Series


def normalize_keys(text_column: TextColumn) -> np.ndarray:
    """Return each row's value as joins compare it, or "" for a missing one."""
    return np.where(
        text_column.is_filled, text_column.expand_to_rows(normalize_join_keys(text_column).to_numpy(object), ""), ""
    )


def get_kinds(column_kind: str, values: pd.Series) -> np.ndarray:
    """Return the namespace of each value: one for all e-mail addresses, otherwise `column_kind`."""
    return np.where(values.astype("str").str.contains("@", regex=False), EMAIL_KIND, column_kind)


def get_table_kind(header: str) -> str:
    """Return the namespace of a further table's key. It is distinct from every `header_key`."""
    return f"table:{compact_header(header)}"


class RowOwnership:
    """The owners of one stored cohort's rows, as student keys. A shared value gives its rows no owner."""

    def __init__(self, sources: SourceTables, layout: Layout, cohort_id: int) -> None:
        self._sources, self._layout = sources, layout
        self._id_column = layout.ids[0] if layout.ids else None
        self._tables = match_table_parts(layout.tables, sources.tables[1:])
        self._columns = self._align_columns()
        lines = sources.cohort.frame.index.tolist()
        self.student_keys = np.array([f"{get_row_key_prefix(cohort_id)}{line}" for line in lines], object)
        if self._id_column in self._columns:
            ids = self._columns[self._id_column]
            self.student_keys[ids.is_filled] = build_id_keys(ids, simulated=layout.simulated)[ids.is_filled]
        # By identifier column, its distinct (value, student_key) pairs.
        self._holders: dict[str, pd.DataFrame] = {}
        self._find_identifier_columns()

    def get_identifiers(self) -> pd.DataFrame:
        """Return the distinct `student_key`, `kind`, `value` and `is_primary` of every identifier, shared or not."""
        frames = [
            pairs.assign(kind=get_kinds(compact_header(name), pairs["value"]), is_primary=name == self._id_column)
            for name, pairs in self._holders.items()
        ]
        # Cohorts can name one identifier differently, while their logs share a header for it.
        for spec in self._layout.tables:
            for header, name in spec.keys.items():
                if name in self._holders and name != self._id_column and spec.use != "schedule":
                    kinds = get_kinds(get_table_kind(header), self._holders[name]["value"])
                    frames.append(self._holders[name].assign(kind=kinds, is_primary=False))
        columns = ["student_key", "kind", "value", "is_primary"]
        identifiers = pd.concat(frames)[columns] if frames else pd.DataFrame(columns=columns)
        is_indexable = identifiers[["student_key", "value"]].map(_is_indexable).astype(bool).all(axis=1)
        return identifiers[is_indexable].drop_duplicates(columns[:3])

    def get_students(self) -> dict[str, str]:
        """Return the name, or "", of every student with a row in any table, by student key.

        A row with no identifier at all is left out, since nothing could find it.
        """
        keys = [key for pairs in self._holders.values() for key in pairs["student_key"].tolist()]
        for table in self._sources.tables[1:]:
            keys += pd.unique(self.get_owners(table)).tolist()
        names = {key: name for key, name in zip(self.student_keys, self.names, strict=True) if name}
        return {key: names.get(key, "") for key in keys if key != NO_OWNER and _is_indexable(key)}

    @cached_property
    def names(self) -> np.ndarray:
        """The student's name on each row of the cohort's own file."""
        columns = [
            self._columns[column.name]
            for column in self._layout.get_columns_by_role("name")
            if column.name in self._columns
        ]
        return join_text_columns(columns, " ", len(self.student_keys))

    def get_owners(self, table: Table) -> np.ndarray:
        """Return the student key of each row of `table`, or NO_OWNER."""
        if table is self._sources.cohort:
            return self.student_keys
        spec, owners = self._get_spec(table), np.full(len(table), NO_OWNER, object)
        keys = self._get_key_columns(spec, table) if spec else {}
        is_undecided = np.ones(len(table), bool)
        identifier_keys = [name for name in self._holders if name in keys]
        for name in identifier_keys:
            owners[is_undecided] = self._find_owners(name, keys[name])[is_undecided]
            is_undecided &= ~keys[name].is_filled
        if spec and len(keys) == len(spec.keys) > 1 and (owners == NO_OWNER).any():
            composite_owners = self._match_composite_key(keys, is_per_student=bool(identifier_keys))
            owners = np.where(owners == NO_OWNER, composite_owners, owners)
        if identifier_keys or not keys:
            self._fill_from_other_columns(table, owners, excluded_columns=identifier_keys)
        return owners

    def find_unclaimed_keys(self, table: Table, owners: np.ndarray) -> Iterator[UnclaimedKeys]:
        """Yield the keys of the rows without `owners`, which another cohort's identifiers may explain."""
        spec = self._get_spec(table)
        if spec is None or table is self._sources.cohort:
            return
        for name, text_column in self._get_key_columns(spec, table).items():
            if name != self._id_column:
                indices = np.flatnonzero((owners == NO_OWNER) & text_column.is_filled)
                values = pd.Series(normalize_keys(text_column)[indices], indices, object)
                if name in self._columns:
                    values = values[~values.isin(normalize_keys(self._columns[name]))]
                yield UnclaimedKeys(text_column.name, name, name in self._holders, values)

    def find_keys_like(self, listed_keys: set[str], mask: np.ndarray) -> set[str]:
        """Return the keys that only the rows in `mask` would have, if the column behind `listed_keys` were the id."""
        id_based_keys = {key for key in listed_keys if not is_row_key(key)}
        if id_based_keys <= set(self.student_keys):
            return set()
        candidates = (
            build_id_keys(text_column, simulated=self._layout.simulated) for text_column in self._columns.values()
        )
        keys = max(candidates, key=lambda column_keys: len(id_based_keys.intersection(column_keys)))
        return set(keys[mask]) - set(keys[~mask])

    def _get_spec(self, table: Table) -> TableSpec | None:
        for name, group in self._tables.items():
            if group[0].columns.keys() == table.columns.keys():
                return self._layout.get_table(name)
        return next((self._layout.get_table(name) for name in match_table_parts(self._layout.tables, [table])), None)

    def _get_joined_columns(self, spec: TableSpec, table: Table) -> dict[str, TextColumn]:
        columns = (column for column in self._layout.columns if column.table == spec.name and not column.formula)
        headers = {column.name: column.operands[0] if column.operands else column.name for column in columns}
        return {name: table[header] for name, header in headers.items() if header in table}

    def _align_columns(self) -> dict[str, TextColumn]:
        """Return the layout's columns with a value for each row of the cohort, following chains of joins."""
        cohort_table = self._sources.cohort
        columns = {
            column.name: cohort_table[column.name]
            for column in self._layout.columns
            if not column.formula and column.name in cohort_table
        }
        for spec in self._layout.tables:
            if spec.use != "join" or spec.name not in self._tables:
                continue
            table = concatenate_parts(self._tables[spec.name])
            if len(table) and all(header in table and name in columns for header, name in spec.keys.items()):
                left, right = [columns[name] for name in spec.keys.values()], [table[key] for key in spec.keys]
                indices = find_first_matches(*factorize_keys(left, right))
                columns |= {
                    name: text_column.take(indices)
                    for name, text_column in self._get_joined_columns(spec, table).items()
                }
        return columns

    def _find_identifier_columns(self) -> None:
        if self._id_column:
            ids = self._columns.get(self._id_column)
            values = normalize_keys(ids) if ids else np.full(len(self.student_keys), "", object)
            self._holders[self._id_column] = _make_pairs(values, self.student_keys)
        for column in self._layout.columns:
            if column.name in self._columns and column.name != self._id_column:
                is_declared = self._is_declared(column)
                if (is_declared and column.role != "name") or self._is_sole_key(column.name):
                    pairs = _make_pairs(normalize_keys(self._columns[column.name]), self.student_keys)
                    if _is_per_student(pairs, is_declared=is_declared):
                        self._holders[column.name] = pairs
        # A joined table can hold further values: on a student's second row, or for one who is not in the cohort.
        for spec in self._layout.tables:
            for table in self._tables.get(spec.name, ()) if spec.use == "join" else ():
                columns = self._get_joined_columns(spec, table)
                for name in columns.keys() & self._holders.keys():
                    pairs = _make_pairs(normalize_keys(columns[name]), self.get_owners(table))
                    self._holders[name] = pd.concat([self._holders[name], pairs]).drop_duplicates()

    def _is_declared(self, column: ColumnSpec) -> bool:
        return column.role in ("id", "contact", "name") and column.name not in self._layout.ids

    def _is_sole_key(self, name: str) -> bool:
        """Whether some table is linked by this column alone, or by it and the secondary ids, such as a course."""
        key_sets = (set(spec.keys.values()) for spec in self._layout.tables if spec.use != "schedule")
        return any({name} in (keys, keys - set(self._layout.ids[1:])) for keys in key_sets)

    def _get_key_columns(self, spec: TableSpec, table: Table) -> dict[str, TextColumn]:
        """Return the columns that link `table` to the cohort, by the cohort's names for them."""
        if spec.use == "schedule":
            users = [other for other in self._layout.tables if other.schedule == spec.name]
            return {name: table[header] for user in users for header, name in user.keys.items() if header in table}
        keys = {name: table[header] for header, name in spec.keys.items() if header in table}
        if len(keys) < len(spec.keys) and spec.schedule in self._tables:
            links, schedule = (
                self._layout.get_table(spec.schedule).keys,
                concatenate_parts(self._tables[spec.schedule]),
            )
            if len(schedule) and all(left in schedule and right in table for left, right in links.items()):
                indices = find_first_matches(
                    *factorize_keys(
                        [table[column] for column in links.values()], [schedule[column] for column in links]
                    )
                )
                headers = (header for header in spec.keys if header not in table and header in schedule)
                keys |= {spec.keys[header]: schedule[header].take(indices) for header in headers}
        return keys

    def _find_owners(self, name: str, text_column: TextColumn) -> np.ndarray:
        if name in self._columns:
            text_column = align_zero_padding(text_column, self._columns[name])
        if name == self._id_column:
            return np.where(
                text_column.is_filled, build_id_keys(text_column, simulated=self._layout.simulated), NO_OWNER
            )
        return text_column.expand_to_rows(
            _map_to_sole_holder(normalize_join_keys(text_column), self._holders[name]), NO_OWNER
        )

    def _match_composite_key(self, keys: dict[str, TextColumn], *, is_per_student: bool) -> np.ndarray | str:
        """Several columns together can identify a student where none does alone, as given name and surname do."""
        if not keys.keys() <= self._columns.keys():
            return NO_OWNER
        left, right = factorize_keys([self._columns[name] for name in keys], list(keys.values()))
        pairs = _make_pairs(left[left >= 0].astype(object), self.student_keys[left >= 0])
        if not (is_per_student or _is_per_student(pairs, is_declared=False)):
            return NO_OWNER
        return _map_to_sole_holder(pd.Series(right, dtype=object), pairs)

    def _fill_from_other_columns(self, table: Table, owners: np.ndarray, excluded_columns: Sequence[str]) -> None:
        """Attribute rows with a missing, outdated or shared key by an identifier column that is not the key."""
        for name in self._holders:
            if name in table and name not in excluded_columns and (owners == NO_OWNER).any():
                candidates = self._find_owners(name, table[name])
                is_comparable = (owners != NO_OWNER) & (candidates != NO_OWNER)
                # A column with the same header can mean something else, as a log's own "id" does.
                if not is_comparable.any() or np.mean(owners[is_comparable] == candidates[is_comparable]) > 0.5:
                    owners[owners == NO_OWNER] = candidates[owners == NO_OWNER]


def _is_indexable(value: str) -> bool:
    """PostgreSQL's text cannot hold a NUL, and an entry of its indexes is limited to 2,704 bytes."""
    return len(value) <= _MAX_IDENTIFIER_LENGTH and "\0" not in value


def _make_pairs(values: np.ndarray, student_keys: np.ndarray) -> pd.DataFrame:
    pairs = pd.DataFrame({"value": values, "student_key": student_keys}, dtype=object)
    return pairs[(pairs["value"] != "") & (pairs["student_key"] != NO_OWNER)].drop_duplicates()


def _map_to_sole_holder(values: pd.Series, pairs: pd.DataFrame) -> np.ndarray:
    exclusive = pairs.drop_duplicates("value", keep=False)
    indices = pd.Index(exclusive["value"], dtype=object).get_indexer(pd.Index(values, dtype=object))
    return np.append(exclusive["student_key"].to_numpy(object), NO_OWNER)[indices]


def _is_per_student(pairs: pd.DataFrame, *, is_declared: bool) -> bool:
    is_exclusive = ~pairs["value"].duplicated(keep=False)
    if is_declared:
        return bool(is_exclusive.sum() >= _MIN_EXCLUSIVE_VALUE_SHARE * pairs["value"].nunique())
    by_student = is_exclusive.groupby(pairs["student_key"]).all()
    return len(by_student) >= _MIN_STUDENT_COUNT and bool(by_student.mean() >= _MIN_EXCLUSIVE_STUDENT_SHARE)
