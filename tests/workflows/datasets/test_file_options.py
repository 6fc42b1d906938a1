import pytest

from core.dataset.cohort import build_cohort
from core.errors import InputError
from core.workflows.datasets.file_options import FileOptions


def load_cohort(tmp_path, files, option):
    (tmp_path / "students.csv").write_text("student_id,age\nS1,18\nS2,19\n")
    directory = tmp_path / "exports"
    directory.mkdir()
    for name, text in files.items():
        (directory / name).write_text(text)
    paths = {"joins": [], "records": []} | {option: [directory]}
    options = FileOptions(**paths, sheet=None, encoding=None, decimal=None, day_first=None)
    sources = options.read_sources(tmp_path / "students.csv")
    return build_cohort(sources, options.resolve_layouts(sources)[0].layout)


def test_records_directory_is_concatenated_without_copies_and_lock_files(tmp_path):
    fall = "student_id,term,credits\nS1,Fall 2020,5\nS2,Fall 2020,6\n"
    spring = "term;student_id;credits\nSpring 2021;S1;7\n"
    files = {"fall.csv": fall, "fall copy.csv": fall, "spring.csv": spring, "~$fall.xlsx": "\x01"}
    cohort = load_cohort(tmp_path, files, "records")
    values = cohort.compute_values([cohort.layout.get_column("Credits attempted")])
    assert list(values["Credits attempted"]) == [12, 6]
    assert cohort.layout.tables[0].name == "exports"


def test_join_directory_is_concatenated(tmp_path):
    cohort = load_cohort(tmp_path, {"a.csv": "student_id,loan\nS2,5\n", "b.csv": "student_id,loan\nS1,7\n"}, "joins")
    assert list(cohort.text_columns["loan"].numbers) == [7, 5]


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [({}, "holds no rows"), ({"a.csv": "id,term\nS1,1\n", "b.csv": "id,week\nS1,1\n"}, "differ in the columns")],
)
def test_records_directory_rejects_empty_or_mismatched_files(tmp_path, files, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_cohort(tmp_path, files, "records")
