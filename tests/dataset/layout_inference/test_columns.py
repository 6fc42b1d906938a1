import numpy as np
import pytest
from table_factories import make_single_column_table, make_table

from core.dataset.layout_inference.columns import infer_column

ROW_COUNT = 120
RNG = np.random.default_rng(0)
AMOUNTS = RNG.integers(100, 9000, ROW_COUNT)
DECIMALS = RNG.uniform(0, 4, ROW_COUNT).round(2)
SERIAL_NUMBERS = [f"{n:06}" for n in range(ROW_COUNT)]
DATES = [f"2020-{1 + n % 12:02}-{1 + n % 28:02}" for n in range(ROW_COUNT)]


def repeat_values(*values):
    return list(values) * (ROW_COUNT // len(values))


def infer_from_values(name, values):
    table = make_single_column_table(values, name)
    return infer_column(table[name], table)


@pytest.mark.parametrize(
    ("name", "values", "kind", "role"),
    [
        ("student_id", SERIAL_NUMBERS, "text", "id"),
        ("ref", SERIAL_NUMBERS, "text", "id"),
        ("Importe matrícula", AMOUNTS, "number", "input"),
        ("Tipo de matrícula", repeat_values("Completa", "Parcial"), "category", "input"),
        ("paid", AMOUNTS, "number", "input"),
        ("Unnamed: 0", range(ROW_COUNT), "number", "ignored"),
        ("x", [f"{n}@example.edu" for n in SERIAL_NUMBERS], "text", "contact"),
        ("CORE_COURSE_NAME_1_F", repeat_values("ENGL 1101", "MATH 1111"), "category", "input"),
        ("Nombre d'absences", repeat_values(0, 1, 2, 5), "number", "input"),
        ("Advisor", repeat_values("Ames", "Bell", "Cruz"), "category", "advisor"),
        ("Advisor_Rating", repeat_values("Good", "Fair", "Poor"), "category", "input"),
        ("Dosen Wali", repeat_values("Ames", "Bell", "Cruz"), "category", "advisor"),
        ("Nama Mahasiswa", repeat_values("Adi Putri", "Siti Hakim"), "text", "name"),
        ("Family name", repeat_values("Ames", "Bell", "Cruz"), "text", "name"),
        ("Nome da Mãe", repeat_values("Ana Lima", "Rita Reis"), "text", "ignored"),
        ("Parent email", [f"{n}@example.edu" for n in SERIAL_NUMBERS], "text", "ignored"),
        ("Erstsemester", repeat_values("WS 2018/19", "WS 2019/20"), "category", "intake"),
        ("Angkatan", repeat_values(2018, 2019), "category", "intake"),
        ("Geb.-Jahr", repeat_values(1999, 2000, 2001), "number", "protected"),
        ("Penghasilan", repeat_values("Rp 1.500.000", "Rp3.000.000"), "number", "input"),
        ("Nom de la filière", repeat_values("Droit", "Chimie"), "category", "input"),
        ("Instructor name", repeat_values("Ames", "Bell", "Cruz"), "category", "input"),
        ("Cod_Alumno", range(ROW_COUNT), "text", "id"),
        ("Enrollment No", range(ROW_COUNT), "text", "id"),
        ("Ingreso familiar", repeat_values(1980, 2000, 2015), "number", "input"),
        ("Sueldo", range(400_000, 400_000 + ROW_COUNT), "number", "input"),
        ("Years to degree", repeat_values(3, 4, 5), "number", "leak"),
        ("Expected years to degree", repeat_values(3, 4, 5), "number", "input"),
        ("Black", repeat_values(0, 1), "category", "protected"),
        ("is_single", repeat_values(0, 1), "category", "protected"),
        ("Mujer", repeat_values(0, 1), "category", "protected"),
        ("cohort", repeat_values("2017-18", "2018-19"), "category", "intake"),
        ("generation", repeat_values("AD14", "AD15", "AD16"), "category", "intake"),
        ("first_generation", repeat_values(0, 1, 2), "number", "input"),
        ("FIRST_TERM", repeat_values(200908, 201008), "category", "intake"),
        ("Start date", repeat_values(43709, 44075), "date", "intake"),
        ("second_term", repeat_values(201002, 201102), "category", "ignored"),
        ("Semesterbeitrag", repeat_values(1211, 1245, 1302), "number", "input"),
        ("major", repeat_values(12, 47, 90), "category", "input"),
        ("scholarship", repeat_values(0, 1), "category", "input"),
        ("credits", repeat_values(12, 15, 18), "number", "input"),
        ("gpa", [*DECIMALS[:60], *["?", "N/A", "-"] * 20], "number", "input"),
        ("nota", [*DECIMALS[:60], *["sin dato"] * 60], "number", "input"),
        ("comments", [f"spoke about topic {n} at length" for n in AMOUNTS], "text", "ignored"),
        ("date_unregistration", repeat_values("", 12, -3, 200), "number", "left_on"),
        ("Exmatrikulationsgrund", repeat_values("", "Wechsel", "Prüfung", "Geld"), "category", "leak"),
        ("graduation_date", DATES, "date", "leak"),
        ("hs_graduation_date", DATES, "date", "input"),
        ("group", repeat_values("Female", "Male"), "category", "protected"),
        ("P³eæ", repeat_values("K", "M"), "category", "protected"),
    ],
)
def test_infer_column_uses_header_and_values(name, values, kind, role):
    column = infer_from_values(name, list(values))
    assert (column.kind, column.role) == (kind, role)


PROTECTED_HEADERS = (
    "Nacionality|Staatsangehörigkeit|Âge|Estado civil|Cor/Raça|Nationaliteit|Niepełnosprawność|Disabilità|Kjønn"
    "|Φύλο|Возраст|学生性别|성별|الجنس|STDNT_AGE|isInternational"
    "|Geschl.|Staat|Bildungsinländer|Naturalidade|Jenis Kelamin|Agama|Umur|Status Nikah|Tempat Lahir|Giới tính"
    "|gndr|sexcode|ETHNCTY|YOB|agegroup|Anrede|Latino|Pueblo originario"
)


@pytest.mark.parametrize("name", PROTECTED_HEADERS.split("|"))
def test_infer_column_detects_protected_headers_in_many_languages(name):
    assert infer_from_values(name, repeat_values(1, 2, 3)).role == "protected"


@pytest.mark.parametrize("name", ["average", "Percentage", "Foreign language", "Academic background", "Page views"])
def test_infer_column_ignores_protected_keyword_as_substring(name):
    assert infer_from_values(name, list(DECIMALS)).role == "input"


def test_infer_column_marks_protected_codes():
    assert infer_from_values("entry route", repeat_values("Regular", "Over 23 years old")).protected_codes == (
        "Over 23 years old",
    )


def test_infer_column_distinguishes_letter_grades_from_sections():
    assert infer_from_values("maths", repeat_values("A", "B+", "C", "F")).letter_grades
    assert not infer_from_values("section", repeat_values("A", "B", "C")).letter_grades


@pytest.mark.parametrize(
    ("name", "known_at"),
    [
        ("term2_gpa", "term:2"),
        ("Curricular units 2nd sem (grade)", "term:2"),
        ("2nd semester 30 credits", "term:2"),
        ("ECTS 2. FS", "term:2"),
        ("Note FS 21", None),
        ("IPS 3", "term:3"),
        ("Moyenne S2", "term:2"),
        ("Créditos 1er cuatrimestre", "term:1"),
        ("Credits, first year", "term:2"),
        ("clicks_week_3", "day:21"),
        ("High school GPA, year 3", "start"),
        ("attendance", None),
    ],
)
def test_infer_column_sets_known_at(name, known_at):
    assert infer_from_values(name, list(DECIMALS)).known_at == known_at


def test_infer_column_maps_fall_and_spring_pair_to_terms():
    table = make_table("GRADE_1_F,GRADE_1_S\nA,B\n")
    assert [infer_column(text_column, table).known_at for text_column in table.columns.values()] == ["term:1", "term:2"]


@pytest.mark.parametrize(
    ("name", "theme"), [("Fees owed", "finance"), ("Fehlzeiten", "engagement"), ("Mother's job", "background")]
)
def test_infer_column_sets_theme(name, theme):
    assert infer_from_values(name, list(DECIMALS)).theme == theme
