"""How far a model's level of risk is off in any one year, which no number of students averages out."""

import numpy as np
import pandas as pd
from pydantic import Field

from ..dataset.cohort import Cohort
from ..serialization import FrozenModel

# The prior variance of a year's error in log-odds, and its weight in years. Past years alone understate the
# error of a later one, because the level of risk trends.
_PRIOR_VARIANCE = 0.15**2
_PRIOR_YEARS = 4
_MAX_YEARS = 10
_MIN_PERIOD_SIZE = 30
_CONFIDENCE_QUANTILE = 0.975


class DriftMargins(FrozenModel):
    """Half-widths of 95% intervals for a year's error in log-odds: in a whole list, and in one programme or year."""

    total: float = Field(ge=0)
    group: float = Field(ge=0)


# The prior alone: its standard deviation times Student's t with `_PRIOR_YEARS` degrees of freedom.
DEFAULT_DRIFT = DriftMargins(total=0.416, group=0.416)


def estimate_drift(cohort: Cohort, rows: np.ndarray, risk: np.ndarray, is_at_risk: np.ndarray) -> DriftMargins | None:
    """Return the margins from the out-of-sample `risk` of `rows`, or None unless they span two terms or intakes."""
    snapshots, terms_per_year = cohort.snapshots, cohort.layout.terms_per_year
    if cohort.layout.is_rolling and snapshots.unit == "term" and snapshots.has_calendar:
        periods, periods_per_year = snapshots.times[rows], terms_per_year
    elif cohort.intakes is not None:
        periods, periods_per_year = cohort.intakes.codes[rows], 1
    else:
        return None
    sizes = pd.Series(periods[periods >= 0]).value_counts().sort_index()
    recent_periods = sizes.index[sizes >= _MIN_PERIOD_SIZE][-_MAX_YEARS * periods_per_year :]
    if len(recent_periods) < 2:
        return None
    errors = pd.DataFrame(
        {
            "period": periods,
            "programme": cohort.programmes[rows],
            "year": (snapshots.stages[rows] - 1) // terms_per_year * (snapshots.unit == "term"),
            "residual": is_at_risk - risk,
            "variance": risk * (1 - risk),
        }
    )
    errors = errors[errors["period"].isin(recent_periods)]
    year_count = max(2, len(recent_periods) // periods_per_year)
    total, *groups = (
        _estimate_margin(errors.groupby(keys)[["residual", "variance"]].sum(), year_count)
        for keys in (["period"], ["period", "programme"], ["period", "year"])
    )
    return DriftMargins(total=total, group=max(total, *groups))


def _estimate_margin(cells: pd.DataFrame, year_count: int) -> float:
    """The method of moments: a cell's squared residual has the mean `variance` + `variance`² × the drift's variance."""
    from scipy.special import stdtrit

    cells = cells[cells["variance"] > 0]
    excess = (cells["residual"] ** 2 / cells["variance"] - 1).sum()
    sample_variance = max(0.0, excess / cells["variance"].sum()) if len(cells) else 0.0
    # The model's own level is the mean of these years, which costs one degree of freedom.
    degrees_of_freedom = _PRIOR_YEARS + year_count - 1
    variance = (_PRIOR_YEARS * _PRIOR_VARIANCE + (year_count + 1) * sample_variance) / degrees_of_freedom
    return float(stdtrit(degrees_of_freedom, _CONFIDENCE_QUANTILE) * variance**0.5)
