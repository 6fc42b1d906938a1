"""AutoGluon as a command. Runs in AutoGluon's own environment.

medium_quality|best_quality[:SECONDS] TRAIN_CSV MODEL_DIRECTORY OUTCOME [CATEGORY]...
predict TEST_CSV MODEL_DIRECTORY OUT_CSV [CATEGORY]...

SECONDS is the time limit. Fitting ends with a line of JSON that names the learners that were fitted and that failed.
"""

import json
import sys

import pandas as pd
from autogluon.tabular import TabularPredictor

action, input_path, model_directory, target, *categories = sys.argv[1:]
students = pd.read_csv(input_path).astype(dict.fromkeys(categories, "category"))
if action != "predict":
    preset, _, seconds = action.partition(":")
    time_limit = float(seconds) if seconds else 300 if preset == "best_quality" else None
    predictor = TabularPredictor(target, path=model_directory, eval_metric="log_loss", verbosity=0)
    predictor.fit(students, presets=preset, time_limit=time_limit)
    failures = predictor.model_failures()
    print(json.dumps({"fitted": predictor.model_names(), "failed": list(failures.get("model", []))}))
else:
    TabularPredictor.load(model_directory).predict_proba(students).add_prefix("p_").to_csv(target, index=False)
