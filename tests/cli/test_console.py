import os
import subprocess
import sys

from factories import make_cohort_frame


def test_redirected_output_escapes_characters_outside_the_code_page(tmp_path):
    make_cohort_frame(60).rename(columns={"gpa": "Średnia ocen"}).to_csv(path := tmp_path / "studenci.csv", index=False)
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for arguments, expected in (
        (["check", path], rb"\u015arednia"),
        (["demo", "--students", "300", "--out", tmp_path / "Łódź"], b"\\u0141\xf3d\\u017a"),
    ):
        result = subprocess.run([sys.executable, "-m", "core", *arguments], env=environment, capture_output=True)
        assert result.returncode == 0 and expected in result.stdout, result.stderr
