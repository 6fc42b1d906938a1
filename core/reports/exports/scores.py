"""The table that `staycourse score` writes: a row for each row of the file, in order."""

from functools import cache

import numpy as np
import pandas as pd

from ...dataset.layout.checkpoint import format_checkpoint
from ...dataset.snapshots.description import describe_statuses
from ...outreach.alerts import format_alert
from ...outreach.playbook import Playbook
from ...scoring.risk_list import RiskList


def build_score_table(risk_list: RiskList, classes: tuple[str, ...], playbook: Playbook) -> pd.DataFrame:
    cohort, format_actions = risk_list.cohort, cache(playbook.format_interventions)
    results = {
        "risk": risk_list.explanation.risk.clip(0, 1),
        "band": risk_list.bands,
        **{f"p_{name}": column for name, column in zip(classes, risk_list.explanation.probabilities.T, strict=True)},
        "reasons": [" | ".join(reasons) for reasons in risk_list.reasons],
        "actions": [
            format_actions(band, themes) for band, themes in zip(risk_list.bands, risk_list.themes, strict=True)
        ],
        "notes": risk_list.notes,
        "checkpoint": cohort.snapshots.checkpoints[risk_list.rows],
        "alerts": [
            " | ".join(format_alert(fact.summary, fact.course) for fact in playbook.alert_rules.select_facts(facts))
            for facts in risk_list.alert_facts or [[]] * len(risk_list.rows)
        ],
    }
    table = pd.DataFrame(results, index=risk_list.rows).reindex(np.arange(len(cohort)))
    table = table.astype(dict.fromkeys(("band", "reasons", "actions", "notes", "checkpoint", "alerts"), "str"))
    checkpoint_text = format_checkpoint(cohort.layout.checkpoint)
    table.loc[table["risk"].isna(), "notes"] = f"Has not reached {checkpoint_text}."
    table["notes"] = table["notes"].where(
        cohort.snapshots.is_enrolled, describe_statuses(cohort.layout, cohort.snapshots.statuses)
    )
    ids = {"student_id": cohort.student_ids}
    for text_column in cohort.id_columns[1:]:
        ids[
            f"{text_column.name} (id)" if text_column.name in ids or text_column.name in results else text_column.name
        ] = text_column.to_strings()
    return pd.concat([pd.DataFrame(ids, dtype="str"), table], axis=1)
