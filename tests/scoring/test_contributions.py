from core.dataset.layout.schema import ColumnSpec
from core.evaluation.monitoring.feature_profiles import FeatureProfile
from core.evaluation.univariate import UnivariateAnalysis
from core.scoring.contributions import find_protective_features, select_strengths, summarize_contributions


def test_select_strengths_excludes_adverse_missing_and_programme_values():
    values = {"credits": 0.0, "attendance": 95.0, "fees": 0.0, "logins": None, "programme": "Law", "grant": "Yes"}
    typical = {"credits": 12, "attendance": 83, "fees": 0, "logins": 5, "programme": "Art", "grant": "No"}
    features = [
        ColumnSpec(name=name, kind="category" if isinstance(value, str) else "number", programme=name == "programme")
        for name, value in values.items()
    ]
    profiles = {name: FeatureProfile(missing_rate=0, typical_value=value) for name, value in typical.items()}
    univariate = UnivariateAnalysis(
        rates={}, correlation_features=list(values)[:4], correlations=[[-0.3], [-0.2], [0.2], [-0.1], [1]]
    )
    contributions = summarize_contributions(
        features, profiles, [-0.09, -0.03, -0.02, -0.08, -0.07, -0.01], list(map(str, values.values()))
    )
    strengths = select_strengths(contributions, find_protective_features(features, profiles, univariate, values))
    assert [strength.label.lower() for strength in strengths] == ["attendance", "fees", "grant"]


def test_select_strengths_gives_one_for_each_fact_that_lowers_risk():
    values = {"gpa": 3.8, "latest gpa": 3.9, "credits": 18.0, "latest credits": 3.0}
    features = [ColumnSpec(name=name, fact=name.split()[-1], direction=-1) for name in values]
    profiles = {name: FeatureProfile(missing_rate=0, typical_value=3.0 if "gpa" in name else 15.0) for name in values}
    univariate = UnivariateAnalysis(rates={}, correlation_features=[], correlations=[[1]])
    contributions = summarize_contributions(features, profiles, [-0.03, -0.05, -0.02, 0.2], ["1"] * 4)
    strengths = select_strengths(contributions, find_protective_features(features, profiles, univariate, values))
    assert [strength.label for strength in strengths] == ["latest gpa"]
