"""Every page and tab is rendered for the demo and three public data sets, and each quantity must have one value."""

import re
from collections import defaultdict

import pytest
from screens import published_workspaces
from screens.screen_capture import capture_screens

from core.findings import MIN_GROUP_SIZE
from core.reports.class_labels import format_class_labels
from core.reports.tables.aggregates import compute_threshold_confusion
from core.workspace.repositories.models import list_models, load_card

# A pattern is matched against each line of each screen. `<name>` captures a number as the quantity `name`, `#` skips a
# number, and `(~)` skips an interval.
PATTERNS = (
    # The current list.
    r"^<high_count> of <student_count> students are at high risk",
    r"^<high_count> students to contact first, of <student_count>",
    r"reached # of <high_count> High students",
    r"^A campaign for <high_count> students",
    r"^<student_count> students: <high_count> High",
    r"From a caseload of <student_count> ",
    r"^About # of <student_count> students",
    r"^Contacting # of <student_count> students should reach",
    r"<student_count> students with an open outcome",
    r"^Risk list: List <list_id>,",
    r"Risk list <list_id>, .*Advisors have this list",
    r"^Advisors (?:are working from|have) the list of (?P<list_date>\d+ \w+ \d+)",
    r"caseload of # on the list of (?P<list_date>\d+ \w+ \d+)",
    # The bands.
    r"[Rr]isk of <high_cutoff>% or more",
    r"[Rr]isk of <medium_cutoff>% to <high_cutoff>%",
    r"Risk under <medium_cutoff>%",
    # The holdout set.
    r"Contacting (?:the top )?<top_count> of <holdout_count> \w+ reaches <reached_count> of the <at_risk_count> who",
    r"of <holdout_count> past \w+, its top <top_count> included <reached_count> of the <at_risk_count> who .*"
    r"against <baseline_reached_count>",
    r"(?:Tested on|Tested on \||Among|bootstrap over) <holdout_count> past",
    r"are flagged: # of the <at_risk_count> who",
    r"add up to # of <holdout_count> \w+\. In fact <at_risk_count> ",
    r"^Everyone \| <holdout_count> ",
    r"the top <top_count> flagged|flagged among the top <top_count>",
    r"^Can I trust it\?:? <reached_count> vs <baseline_reached_count>",
    r"^This model: <reached_count>",
    r"^Sorting by mark: <baseline_reached_count>",
    # The metrics.
    r"^AUC <auc> (~), where|The AUC on other screens, <auc>",
    r"^This model \| <auc> (~) \| <log_loss> (~) \| <accuracy> (~) \| <brier_score> ",
    r"^Sorting by mark \| <baseline_auc> (~)",
    r"^Sorting by mark \| AUC \| <auc> \| <baseline_auc> ",
    r"^Plain logistic regression \| # (~) \| <logistic_log_loss> ",
    r"^Plain logistic regression \| Log-loss \| <log_loss> \| <logistic_log_loss> ",
    r"^As trained \| \| \| <auc> (~) \| <log_loss> (~) \| <accuracy> (~) \| # \| <reached_count>",
    r"^# \(chosen\) \| [^|]+ \| <accuracy> (?:\| # ){6}\| <log_loss>$",
    r"^Brier score \| <brier_score> ",
)
# Method shows the metrics of the at-risk class if there are two classes, and otherwise their means.
BINARY_PATTERNS = (
    r"^# \(chosen\) \| [^|]+ \| # \| <precision> \| <recall> \| <f1_score> \| <auc> ",
    r"^{label} \| [^|]+ \| <precision> (~) \| <recall> (~) \| <f1_score> ",
)
MULTICLASS_PATTERNS = (
    r"^# \(chosen\) \| [^|]+ \| # \| # \| <recall> \| <f1_score> ",
    r"^<accuracy> (~) \| <recall> (~) \| # (~) \| <f1_score> (~)$",
)
PAST_HIGH_PATTERNS = (
    r"or more, <past_high_count> \w+ are flagged",
    r"^High \| Risk of #% or more \| <past_high_count> ",
    r"(?:High\]|^High: Risk of #% or more\.) Of <past_high_count> past",
)
# These have one line for each band or publication, of which the first is about the High band or the current list.
FIRST_MATCH_PATTERNS = (
    r"^Preview: <high_count> on the latest list",
    r"^<student_count> students, <high_count> High, at",
)
NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?"


def list_quantity_names(pattern):
    return re.findall(r"<(\w+)>", pattern)


def find_quantities(pattern, lines):
    """Yield the (name, value) pairs of each match of `pattern` in `lines`."""
    # Groups are numbered, because one name can occur in several alternatives.
    expression = re.sub(r"\?P<\w+>", "", pattern.replace("(~)", r"\([^)]*\)").replace("#", NUMBER))
    expression = re.sub(r"<\w+>", lambda _: f"({NUMBER})", expression)
    for line in lines:
        for match in re.finditer(expression, line):
            pairs = zip(list_quantity_names(pattern), match.groups(), strict=True)
            yield [(name, value.replace(",", "")) for name, value in pairs if value]


def list_patterns(card):
    label = re.escape(format_class_labels(card)[card.at_risk[0]])
    class_patterns = BINARY_PATTERNS if len(card.classes) == 2 else MULTICLASS_PATTERNS
    # Only one page shows a count under `MIN_GROUP_SIZE`.
    is_high_count_shown = compute_threshold_confusion(card, card.bands.high_percent)[:, 0].sum() >= MIN_GROUP_SIZE
    patterns = (*PATTERNS, *class_patterns, *PAST_HIGH_PATTERNS * int(is_high_count_shown))
    return [pattern.replace("{label}", label) for pattern in patterns]


def list_inconsistencies(screens, patterns):
    """Return a message for each quantity that has several values, or that fewer than two pages show."""
    screens_by_value = {name: defaultdict(set) for pattern in patterns for name in list_quantity_names(pattern)}
    for screen, lines in screens.items():
        matches = [match for pattern in patterns for match in find_quantities(pattern, lines)]
        matches += [next(find_quantities(pattern, lines), []) for pattern in FIRST_MATCH_PATTERNS]
        for match in matches:
            for name, value in match:
                screens_by_value[name][value].add(screen.partition("/")[0])
    return [
        f"{name}: {dict(values)}"
        for name, values in screens_by_value.items()
        if len(values) != 1 or len(*values.values()) < 2
    ]


@pytest.mark.parametrize("data_set", ["demo", "uci", "oulad", "us_attrition"])
def test_each_quantity_has_one_value_on_every_screen(session, monkeypatch, request, data_set):
    if data_set == "demo":
        published_workspaces.publish_demo(session)
    else:
        getattr(published_workspaces, f"publish_{data_set}")(session, request.getfixturevalue("data_directory"))
    (model,) = list_models(session)
    patterns, screens = list_patterns(load_card(session, model.id)), capture_screens(session, monkeypatch)
    assert list_inconsistencies(screens, patterns) == []
    [[(_, retained_count), (_, student_count)]] = find_quantities(r"^About <retained> of <total> ", screens["overview"])
    [[(_, at_risk_count)]] = find_quantities(r"<at_risk> expected to be at risk", screens["capacity"])
    assert int(retained_count) + int(at_risk_count) == int(student_count)

    screens["students"].append("999,999 students to contact first, of 999,999")
    names = [message.partition(":")[0] for message in list_inconsistencies(screens, patterns)]
    assert names == ["high_count", "student_count"]
