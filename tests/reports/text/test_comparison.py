from factories import TWO_CLASSES, get_published_training

from core.reports.text.comparison import build_learner_comparison_table


def test_learner_comparison_table_inverts_model_verdict():
    comparison = get_published_training("course", TWO_CLASSES).model.card.evaluation.comparison
    model_wins = comparison.copy_with(pairs=[pair.copy_with(verdict="better") for pair in comparison.pairs])
    assert list(build_learner_comparison_table(model_wins)["Beside the model"]) == ["is the model", *["worse"] * 5]
