"""Detects values that occur with one outcome only, in one column or in several that each cover part of a class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...errors import format_names
from ...ingestion.parsers.grades import parse_letter_grade
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec
from .audit_sample import AuditSample, Suspicion, compute_exceedance_probability
from .detection import MIN_LEAK_SKILL

# The other classes' share of a value's rows, relative to their share of all rows.
_MAX_IMPURITY = 0.02
_MAX_CHANCE_PROBABILITY = 1e-5
_MIN_CLASS_COVERAGE = 0.2
_MIN_VALUE_ROWS = 10
_MIN_SINGLE_ROWS = 50
_MIN_UNION_ROWS = 30
_MIN_LIKELIHOOD_RATIO = 10
_MIN_SKILL_GAIN = 0.03
_MIN_SUSPECT_SKILL = 0.5
_MIN_NEIGHBOUR_ROWS = 20
_MIN_EXPLAINING_AUC = 0.9


@dataclass(frozen=True, eq=False)
class _Indicator:
    """`mask` selects the rows in which the column `name` has a value that implies one class."""

    name: str
    mask: np.ndarray


def detect_indicator_leaks(sample: AuditSample) -> list[Suspicion]:
    """Return the columns with values that reveal a class, alone or in combination."""
    # Aggregates of records end at the checkpoint, and a derived column is excluded with its operands.
    columns = [column for column in sample.columns if column.formula is None and column.kind != "date"]
    targets = {f"'{name}'": np.asarray(sample.outcomes == name) for name in sample.outcomes.categories}
    if not any(np.array_equal(is_target, sample.is_at_risk) for is_target in targets.values()):
        targets["at risk"] = sample.is_at_risk
    codes = {column.name: pd.factorize(sample.values[column.name], use_na_sentinel=False)[0] for column in columns}

    def find_indicators(is_target: np.ndarray, *, require_purity: bool) -> list[_Indicator]:
        return [
            _Indicator(column.name, mask)
            for column in columns
            if (mask := _select_rows(codes[column.name], is_target, require_purity=require_purity)).any()
            and not _is_legitimate(sample, column, mask, is_target)
        ]

    suspicions: list[Suspicion] = []
    for label, is_target in targets.items():
        if not is_target.any() or is_target.all():
            continue
        suspicions += _check_pure_indicators(find_indicators(is_target, require_purity=True), is_target, label)
        if sample.is_at_risk[is_target].all():
            suspicions += _check_joint_skill(find_indicators(is_target, require_purity=False), is_target, label)
    return suspicions


def _select_rows(codes: np.ndarray, is_target: np.ndarray, *, require_purity: bool) -> np.ndarray:
    """Return the mask of the rows whose value implies the target class."""
    sizes, target_counts = np.bincount(codes), np.bincount(codes, is_target)
    # An amount or a date differs in every row that has one, so all values but the mode are also tested as one group.
    mode = sizes.argmax()
    sizes = np.append(sizes, len(codes) - sizes[mode])
    target_counts = np.append(target_counts, is_target.sum() - target_counts[mode])
    rate, other_counts = is_target.mean(), sizes - target_counts
    is_selected = (sizes >= _MIN_VALUE_ROWS) & (target_counts * np.log(rate) < np.log(_MAX_CHANCE_PROBABILITY))
    if require_purity:
        is_selected &= other_counts <= _MAX_IMPURITY * (1 - rate) * sizes
    else:
        is_selected &= target_counts / rate >= _MIN_LIKELIHOOD_RATIO * (other_counts + 1) / (1 - rate)
    return codes != mode if is_selected[-1] else is_selected[codes]


def _is_legitimate(sample: AuditSample, column: ColumnSpec, mask: np.ndarray, is_target: np.ndarray) -> bool:
    """Return whether the rows in `mask` are the extreme of a graded signal, or an academic sanction."""
    values = sample.values[column.name]
    if column.kind == "number":
        return _has_gradient(values.to_numpy(float), mask, is_target)
    selected_names = [column.get_value_name(value) for value in values[mask].dropna().unique()]
    if column.letter_grades:
        points = np.array([*map(parse_letter_grade, values.cat.categories), np.nan], float)[values.cat.codes]
        if not np.isnan(points[mask]).all():
            return True
    other_rates = pd.Series(is_target[~mask]).groupby(values.cat.codes.to_numpy()[~mask]).agg(["mean", "size"])
    if _is_elevated(other_rates["mean"][other_rates["size"] >= _MIN_NEIGHBOUR_ROWS].max(), is_target):
        return True
    return _is_sanction(column, selected_names) or _follows_from_grades(sample, mask, is_target)


def _is_elevated(rate: float, is_target: np.ndarray) -> bool:
    return bool(rate >= (1 + is_target.mean()) / 2)


def _has_gradient(numbers: np.ndarray, mask: np.ndarray, is_target: np.ndarray) -> bool:
    """Return whether the values nearest to those in `mask` also predict the class, as 1 passed course does beside 0."""
    selected, is_other = numbers[mask & ~np.isnan(numbers)], ~mask & ~np.isnan(numbers)
    if not len(selected) or not is_other.any():
        return False
    distances = np.abs(numbers[is_other] - numbers[is_other].clip(selected.min(), selected.max()))
    radius = np.sort(distances)[: max(_MIN_NEIGHBOUR_ROWS, len(selected) // 10)][-1]
    return _is_elevated(is_target[is_other][distances <= radius].mean(), is_target)


def _is_sanction(column: ColumnSpec, value_names: list[str]) -> bool:
    """A dismissal is decided on the grades up to the checkpoint, and causes the outcome instead of following it."""
    is_standing = matches_keyword(column.title, "standing", "sanction")
    return bool(value_names) and all(
        matches_keyword(name, "sanction") or (is_standing and not matches_keyword(name, "leaving", "ended", "finished"))
        for name in value_names
    )


def _follows_from_grades(sample: AuditSample, mask: np.ndarray, is_target: np.ndarray) -> bool:
    """Return whether an academic feature separates `mask` from the rest of its class, as a GPA does for a standing."""
    for column in sample.columns:
        if column.kind == "number" and column.theme == "academic":
            numbers = sample.values[column.name].to_numpy(float)
            auc = compute_exceedance_probability(numbers[mask], numbers[is_target & ~mask])
            # A constant, such as 0 credits after leaving, is another record of the same event.
            if max(auc, 1 - auc) >= _MIN_EXPLAINING_AUC and np.nanstd(numbers[mask]) > 0:
                return True
    return False


def _check_pure_indicators(indicators: list[_Indicator], is_target: np.ndarray, label: str) -> Iterator[Suspicion]:
    def has_coverage(mask: np.ndarray, min_rows: int) -> bool:
        return bool(mask.sum() >= min_rows and mask[is_target].mean() >= _MIN_CLASS_COVERAGE)

    for indicator in indicators:
        if has_coverage(indicator.mask, _MIN_SINGLE_ROWS):
            reason = f"some of its values occur almost only when the outcome is {label}"
            yield Suspicion("value-leak", [indicator.name], reason, is_conclusive=True)
    if len(indicators) > 1 and has_coverage(union := _compute_union(indicators), _MIN_UNION_ROWS):
        names = [indicator.name for indicator in indicators]
        reason = (
            f"{format_names(names)} have values that occur almost only when the outcome is {label}, and together "
            f"cover {union[is_target].mean():.0%} of those students"
        )
        yield Suspicion("joint-leak", names, reason, is_conclusive=True)


def _check_joint_skill(indicators: list[_Indicator], is_target: np.ndarray, label: str) -> Iterator[Suspicion]:
    """Greedily select the indicators whose union predicts the class best."""
    selected: list[_Indicator] = []
    union, skill = np.zeros(len(is_target), bool), 0.0
    while indicators:
        skills = [_compute_mask_skill(union | indicator.mask, is_target) for indicator in indicators]
        if max(skills) < skill + _MIN_SKILL_GAIN:
            break
        selected.append(indicators[int(np.argmax(skills))])
        union, skill = _compute_union(selected), max(skills)
    if len(selected) > 1 and skill >= _MIN_SUSPECT_SKILL:
        names = [indicator.name for indicator in selected]
        reason = (
            f"{format_names(names)} together identify {union[is_target].mean():.0%} of the students whose outcome "
            f"is {label}, and {union[~is_target].mean():.0%} of the others (skill {skill:.2f})"
        )
        yield Suspicion("joint-leak", names, reason, is_conclusive=skill >= MIN_LEAK_SKILL)


def _compute_union(indicators: list[_Indicator]) -> np.ndarray:
    return np.any([indicator.mask for indicator in indicators], axis=0)


def _compute_mask_skill(mask: np.ndarray, is_target: np.ndarray) -> float:
    """Return the Brier skill of a binary predictor, which is its squared correlation with the target."""
    return 0.0 if mask.all() else float(np.corrcoef(mask, is_target)[0, 1] ** 2)
