"""The HLR-STACK paper's published metrics and the `hlr-stack` recipe's, on the paper's data.

python -m benchmarks.hlr_stack DATA_DIRECTORY [SEED]
"""

import sys
import time
from pathlib import Path

from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.evaluation.results import EvaluationReport
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.modeling.training.recipes import get_recipe
from core.workflows.training.pipeline import train_model

from .timing import print_header, print_row

# From the paper's Tables 2 to 6: two classes, then three.
PUBLISHED: dict[str, tuple[float | None, float | None]] = {
    "Accuracy, AdaBoost": (0.886, 0.726),
    "Accuracy, XGBoost": (0.895, 0.764),
    "Accuracy, LightGBM": (0.890, 0.761),
    "Accuracy, Gradient boosting": (0.890, 0.755),
    "Accuracy, Random forest": (0.883, 0.745),
    "Accuracy, CatBoost": (0.889, 0.762),
    "Accuracy, K = 2": (0.977, 0.838),
    "Accuracy, K = 3": (0.981, 0.844),
    "Accuracy, K = 4": (0.979, 0.844),
    "Accuracy, K = 5": (0.981, 0.840),
    "Accuracy, K = 6": (0.975, 0.841),
    "Chosen K": (3, 3),
    "Accuracy": (0.981, 0.844),
    "Precision": (0.964, 0.848),
    "Recall": (0.972, 0.728),
    "F1": (0.968, 0.725),
    "ROC-AUC": (0.999, 0.915),
    "Balanced accuracy": (None, 0.728),
    "MCC": (None, 0.752),
    "MCE before calibration": (0.862, 0.547),
    "MCE after calibration": (0.807, 0.498),
    "Log-loss": (None, None),
}


def collect_metrics(report: EvaluationReport) -> dict[str, float | None]:
    selected = next(result for result in report.by_k if result.is_selected)
    stack = selected.holdout_metrics
    return {
        **{f"Accuracy, {result.name}": result.holdout_metrics.accuracy for result in report.learners},
        **{f"Accuracy, K = {result.k}": result.holdout_metrics.accuracy for result in report.by_k},
        "Chosen K": selected.k,
        "Accuracy": stack.accuracy,
        "Precision": stack.precision,
        "Recall": stack.recall,
        "F1": stack.f1,
        "ROC-AUC": stack.auc,
        "Balanced accuracy": stack.balanced_accuracy,
        "MCC": stack.mcc,
        "MCE before calibration": report.uncalibrated.mce,
        "MCE after calibration": report.calibrated.mce if report.calibrated else None,
        "Log-loss": report.stack.scores.log_loss.value,
    }


def main(data_directory: str, seed: str = "0") -> None:
    sources = read_sources(InputFile.from_path(Path(data_directory) / "uci697/dataset.csv"))
    # The paper uses every column, the protected ones too.
    layout = resolve_layout(sources, LayoutOptions(include_protected=True)).layout
    layout = layout.copy_with(columns=[column.copy_with(protected_codes=()) for column in layout.columns])
    columns = []
    for index, task in enumerate(layout.tasks):
        columns.append({name: pair[index] for name, pair in PUBLISHED.items()})
        for recipe in ("hlr-stack", "default"):
            start_time = time.process_time()
            training = train_model(sources, layout.copy_with(outcome=task), get_recipe(recipe), int(seed))
            columns.append(
                collect_metrics(training.model.card.evaluation)
                | {"CPU seconds": round(time.process_time() - start_time)}
            )
    print_header(
        "",
        *(
            f"{task}: {source}"
            for task in ("Two classes", "Three")
            for source in ("published", "`hlr-stack`", "`default`")
        ),
    )
    for name in (*PUBLISHED, "CPU seconds"):
        cells = (column.get(name) for column in columns)
        print_row(name, *("" if cell is None else cell if isinstance(cell, int) else f"{cell:.3f}" for cell in cells))


if __name__ == "__main__":
    main(*sys.argv[1:])
