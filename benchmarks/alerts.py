"""The students whom each default alert rule flags: python -m benchmarks.alerts DATA_DIRECTORY [FRACTION]

No model is trained. FRACTION is the share of the students to use, by default 0.25.
"""

import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np

from core.dataset.as_of import AsOf
from core.dataset.cohort import build_cohort
from core.dataset.layout.schema import Layout
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.ingestion.table import SourceTables
from core.outreach.alerts import ALERT_KIND_LABELS, AlertRules
from core.scoring.alerts.detection import find_alert_facts
from core.workflows.datasets.file_options import FileOptions

from .rolling_cases import Cut, Export, cut_midfield, cut_oulad
from .timing import print_header, print_row


def read_export(export: Export) -> SourceTables:
    options = FileOptions(export.joins, [export.records], None, None, None, None)
    return options.read_sources(export.cohort)


def print_cut(name: str, cut: Cut, sources: SourceTables, layout: Layout) -> None:
    as_of = AsOf.parse([cut.as_of] if cut.as_of else [], date.today())
    cohort = build_cohort(sources, layout, as_of.stated_time)
    rows = np.flatnonzero(cohort.snapshots.is_enrolled)
    kinds = [
        {fact.kind for fact in AlertRules().select_facts(facts)} for facts in find_alert_facts(cohort, rows, as_of)
    ]
    is_at_risk = cut.truth["is_at_risk"].to_numpy()[rows]
    for kind in sorted(set().union(*kinds)):
        is_flagged = np.array([kind in row_kinds for row_kinds in kinds])
        print_row(
            f"{name}, {cut.name}",
            ALERT_KIND_LABELS[kind],
            f"{cohort.count_students(rows[is_flagged]):,} of {cohort.count_students(rows):,}",
            *(f"{is_at_risk[mask].mean():.0%}" for mask in (is_flagged, ~is_flagged)),
        )


def main() -> None:
    data_directory, fraction = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 0.25
    print_header("Data", "Rule", "Students flagged", "At risk, flagged", "At risk, others")
    with tempfile.TemporaryDirectory() as directory:
        for case, options in (
            (cut_midfield(data_directory, Path(directory), 20081, fraction), LayoutOptions(enrolled_after=1)),
            (cut_oulad(data_directory, Path(directory), "2014J", [30, 60], fraction), None),
        ):
            layout = resolve_layout(read_export(case.training_export), options).layout
            for cut in case.cuts:
                print_cut(case.name, cut, read_export(cut.export), layout)


if __name__ == "__main__":
    main()
