"""A synthetic cohort of any size with 40 features."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv


def write_wide_cohort(path: Path, row_count: int) -> None:
    rng = np.random.default_rng(row_count)
    latent_factors = rng.normal(size=(4, row_count))
    columns = {"student_id": pa.array(np.char.zfill(rng.permutation(row_count).astype(str), 8))}
    for index in range(40):
        signal = latent_factors[index % 4] + rng.normal(0, 1 + index / 8, row_count)
        levels = np.array([f"kind {letter}" for letter in "abcdefghijklmnopqrst"[: 2 + index // 2]])
        kinds = (
            (60 + 8 * signal).round(2),
            rng.poisson(np.exp(1 + signal / 6)),
            (3 + signal / 4).round(1),
            levels[(np.tanh(signal / 5) * 0.499 * len(levels) + len(levels) / 2).astype(int)],
        )
        columns[f"measure_{index}"] = pa.array(kinds[(index + index // 4) % 4], mask=rng.random(row_count) < 0.03)
    logits = -1.8 - latent_factors[0] + latent_factors[1].clip(0) + 0.6 * latent_factors[2] * latent_factors[3]
    columns["outcome"] = pa.array(np.where(rng.logistic(size=row_count) < logits, "Dropout", "Graduate"))
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))
