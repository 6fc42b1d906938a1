import re
from html.parser import HTMLParser

import numpy as np
import pytest
from factories import (
    THREE_CLASSES,
    TWO_CLASSES,
    get_simulated_dataset,
    get_simulated_training,
    get_small_training,
    make_cohort_frame,
    train_test_model,
)

from core.evaluation.statistics.estimates import Proportion
from core.findings import Count, Finding, Hint, Severity
from core.reports.html.model_reports import render_report

parametrize_kind = pytest.mark.parametrize("kind", ["card", "brief"])


class ParsedReport(HTMLParser):
    def __init__(self, kind, card, name="Model"):
        super().__init__()
        self.tags, self.attributes, self.text_nodes = set(), set(), []
        self.source = render_report(kind, card, name).decode()
        self.feed(self.source)
        self.text = " ".join(" ".join(self.text_nodes).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text_nodes += [data.strip()] * (self.lasttag != "style")


@parametrize_kind
def test_report_is_self_contained_and_has_no_student_data(kind):
    card, past = get_simulated_training().model.card, get_simulated_dataset().past
    page = ParsedReport(kind, card)
    assert (
        f"reaches {card.evaluation.stack.true_positives_at_k} of the {card.evaluation.test_at_risk} who left"
        in page.text
    )
    assert "Simulated" in page.text and "svg" in page.tags
    assert not {"script", "link", "img", "iframe"} & page.tags and not {"src", "href"} & page.attributes
    assert "url(" not in page.source
    assert not any(cell in page.source for column in ("student_id", "name", "advisor") for cell in past[column])


@pytest.mark.parametrize("classes", [TWO_CLASSES, THREE_CLASSES])
@pytest.mark.parametrize("recipe", ["default", "hlr-stack"])
def test_card_report_has_every_section(classes, recipe):
    text = ParsedReport("card", get_small_training(classes, recipe).model.card).text
    for section in (
        "Data",
        "Checkpoint",
        "Columns left out",
        "sex protected",
        "Evidence",
        "Fairness",
        "Limits",
        recipe,
    ):
        assert section in text


@parametrize_kind
def test_report_escapes_user_text(kind):
    column_name = "<img src=x> {{ 7 * 7 }}"
    cohort = make_cohort_frame().rename(columns={"gpa": column_name}).replace({"Female": "<script>f</script>"})
    page = ParsedReport(kind, train_test_model(cohort).model.card, name="<b onclick=x>")
    assert column_name in page.text and "<b onclick=x>" in page.text
    assert not {"img", "script"} & page.tags and "onclick" not in page.attributes


def test_card_report_suppresses_small_counts_and_rates():
    card = get_simulated_training().model.card
    fairness = card.evaluation.fairness
    breakdown = fairness.group_metrics[0]
    counts = {
        "selection_rate": Proportion(count=60, total=150),
        "false_negative_rate": Proportion(count=3, total=23),
        "false_positive_rate": Proportion(count=40, total=127),
    }
    group = breakdown.groups[0].copy_with(name="Marked", student_count=153, **counts)
    overall = fairness.overall.copy_with(
        students=600,
        selection_rate=Proportion(count=200, total=600),
        false_positive_rate=Proportion(count=90, total=450),
    )
    evaluation = card.evaluation.copy_with(
        fairness=fairness.copy_with(overall=overall, group_metrics=[breakdown.copy_with(groups=[group])])
    )
    texts = (t"{Count(4)} students had already left at day 3{Hint('--checkpoint')}.", t"{Count(14)} cells are odd.")
    page = ParsedReport(
        "card", card.copy_with(evaluation=evaluation, warnings=[Finding("test", Severity.NOTE, text) for text in texts])
    )
    assert re.search(r"Marked about 150 hidden hidden 31% \(", page.text)
    assert "under 10 students had already left at day 3. 14 cells" in page.text
    assert not any(re.fullmatch(r"\d", text) for text in page.text_nodes)


@parametrize_kind
def test_report_omits_metrics_with_too_few_positives(kind):
    cohort = make_cohort_frame(400).assign(outcome=np.where(np.arange(400) < 30, "Left", "Stayed"))
    page = ParsedReport(kind, train_test_model(cohort).model.card)
    assert "Not enough to judge" in page.text and "svg" not in page.tags
    assert not re.search(r"\b6 of|AUC", page.text)
