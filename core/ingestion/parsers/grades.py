"""The common grade codes, with their results and their points on the four-point scale."""

import math
import re
from collections.abc import Iterable
from typing import Literal

from .normalization import normalize_category

# "none" is a course without a result, such as an audit. "unknown" is a result that the code does not give.
GradeResult = Literal["pass", "fail", "withdrawal", "none", "unknown"]

_LETTER_POINTS = {"a": 4.0, "b": 3.0, "c": 2.0, "d": 1.0, "e": 0.5, "f": 0.0}
_MODIFIER_POINTS = {"": 0.0, "0": 0.0, "+": 0.3, "*": 0.3, "-": -0.3, "−": -0.3}
_CODES_BY_RESULT: dict[GradeResult, str] = {
    "pass": "p, s, cr, pass, passed, sat, satisfactory, credit, tr, transfer",
    "fail": "fail, failed, np, nc, ncr, u, fx, xf, fn, nf, fa, af, fw, wf, uf, if, fi, fs, unsat, unsatisfactory, "
    "no credit, no pass",
    "withdrawal": "w, wp, wd, wn, wu, ww, wx, uw, aw, dr, withdrawn, withdrew, withdrawal, drop, dropped",
    "none": "i, ic, inc, incompl, incomplete, ip, in progress, au, aud, audit, ng, no grade, nr, not rep, "
    "not reported, rd, deferred, pending",
}
_RESULT_BY_CODE = {code: result for result, codes in _CODES_BY_RESULT.items() for code in codes.split(", ")}
_POINTS_SUFFIX = re.compile(r".+ \((?:(-?[0-9]+(?:\.[0-9]+)?)|no) points\)")


def find_common_grade(code: str) -> tuple[GradeResult, float | None] | None:
    """Return the result and points of a common `code`, or None. Alternatives such as "S/P" must agree."""
    key = normalize_category(code)
    if result := _RESULT_BY_CODE.get(key):
        return result, 0.0 if result == "fail" else None
    if key[:1] in _LETTER_POINTS and (modifier := _MODIFIER_POINTS.get(key[1:].strip())) is not None:
        return ("fail", 0.0) if key[0] == "f" else ("pass", _LETTER_POINTS[key[0]] + modifier)
    alternatives = set(map(find_common_grade, key.split("/"))) if "/" in key else set()
    return alternatives.pop() if len(alternatives) == 1 else None


def has_grade_f(codes: Iterable[str]) -> bool:
    """Return whether `codes` include F or FX, which makes E the lowest pass."""
    return any(normalize_category(code) in ("f", "fx", "f+", "f*") for code in codes)


def format_grade_with_points(code: str, points: float | None) -> str:
    """Return a category label, such as "HD (7 points)", from which `parse_letter_grade` reads `points`."""
    return f"{code} ({'no' if points is None else f'{points:g}'} points)"


def parse_letter_grade(grade: str) -> float:
    """Return the points of a common code or of a label from `format_grade_with_points`, or NaN if it has none."""
    if suffix := _POINTS_SUFFIX.fullmatch(grade):
        return float(suffix[1] or "nan")
    _, points = find_common_grade(grade) or (None, None)
    return math.nan if points is None else points
