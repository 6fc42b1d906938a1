"""One simulated university, exported in a dozen locales. Every export must parse to the same ground truth."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from core.ingestion.readers.dispatch import InputFile

CREDITS_PER_COURSE = 5
COHORT_FIELDS = ("id", "name", "sex", "born", "intake", "programme", "entry", "later", "left_on", "outcome")


@cache
def generate_ground_truth():
    """Return the students and courses of four autumn intakes, the last in its first term. The pass level is 0.4."""
    rng = np.random.default_rng(0)
    student_count = 240
    ability = rng.normal(size=student_count)
    students = pd.DataFrame(
        {"id": [f"{n:06}" for n in 40_000 + rng.permutation(student_count)], "entry": 60 + 8 * ability}
    )
    students["year"] = 2019 + np.arange(student_count) // 60
    students["leaves"] = (ability + rng.normal(size=student_count) < -0.6) & (students["year"] < 2022)
    students["leaves_early"] = students["leaves"] & (np.arange(student_count) % 6 == 0)
    term_counts = np.where(students["leaves"], 2 - students["leaves_early"], np.where(students["year"] < 2022, 3, 1))
    courses = pd.DataFrame(
        [
            (row, term, course)
            for row in range(student_count)
            for term in range(term_counts[row])
            for course in range(4)
        ],
        columns=["row", "term", "course"],
    )
    courses["level"] = (0.55 + 0.15 * ability[courses["row"]] + rng.normal(0, 0.2, len(courses))).clip(0, 0.999)
    return students, courses


def make_grade_scale(failing_grades, passing_grades):
    """Return a function that maps a level to a grade. Each list is ordered from worst to best."""

    def get_grade(level):
        grades, fraction = (failing_grades, level / 0.4) if level < 0.4 else (passing_grades, (level - 0.4) / 0.6)
        return grades[int(fraction * len(grades))]

    return get_grade


def format_short_year(year):
    return f"{year % 100:02}"


@dataclass(frozen=True)
class LocaleExport:
    """`format_term` returns the cells for a student's nth term (from 0) in the academic year that starts in `year`."""

    headers: str
    sexes: str
    outcomes: str
    record_headers: str
    format_term: Callable
    format_grade: Callable
    format_intake: Callable | None = None
    results: str | None = None
    date_format: str = "%d/%m/%Y"
    sep: str = ";"
    decimal: str = ","
    encoding: str = "utf-8-sig"
    title: str = ""
    is_workbook: bool = False

    def get_header(self, field):
        return self.headers.split("|")[COHORT_FIELDS.index(field)]

    def make_cohort_frame(self):
        students, courses = generate_ground_truth()
        rng = np.random.default_rng(1)
        left, graduated, enrolled = self.outcomes.split("|")
        start = pd.to_datetime(students["year"].astype(str) + "-09-20")
        left_on = start + pd.to_timedelta(np.where(students["leaves_early"], 40, 280), "D")
        columns = (
            students["id"],
            [f"{'AÉIOU'[i % 5]}{'lmnrst'[i % 6]}a {'BDKMPRST'[i // 30]}ey" for i in students.index]
            if self.encoding != "cp1251"
            else [f"{'АЕИОУ'[i % 5]}{'лмнрст'[i % 6]}а {'БДКМПРСТ'[i // 30]}ов" for i in students.index],
            rng.choice(self.sexes.split("|"), len(students)),
            (start - pd.to_timedelta(rng.integers(6500, 9000, len(students)), "D")).dt.strftime(self.date_format),
            [
                self.format_intake(year) if self.format_intake else self.format_term(year, 0)[0]
                for year in students["year"]
            ],
            rng.choice(["101", "205", "340"], len(students)),
            students["entry"].round(1),
            courses[courses["term"] == 1].groupby("row")["level"].mean().round(2).reindex(students.index),
            left_on.dt.strftime(self.date_format).where(students["leaves"]),
            np.select([students["leaves"], students["year"] < 2022], [left, graduated], enrolled),
        )
        return pd.DataFrame(dict(zip(self.headers.split("|"), columns, strict=True)))

    def make_record_frame(self):
        students, courses = generate_ground_truth()
        rows = [
            [
                students["id"][row],
                *self.format_term(students["year"][row] + term // 2, term),
                f"M{term}{course}",
                CREDITS_PER_COURSE,
                self.format_grade(level),
                *([self.results.split("|")[int(level >= 0.4)]] if self.results else []),
            ]
            for row, term, course, level in courses.itertuples(index=False)
        ]
        return pd.DataFrame(rows, columns=self.record_headers.split("|"))

    def write_file(self, frame, name):
        if self.is_workbook:
            buffer = io.BytesIO()
            frame.to_excel(buffer, index=False, startrow=2, engine="xlsxwriter")
            return InputFile(f"{name}.xlsx", buffer.getvalue())
        text = frame.to_csv(index=False, sep=self.sep, decimal=self.decimal, lineterminator="\r\n")
        return InputFile(f"{name}.csv", (self.title + text).encode(self.encoding))


LOCALE_EXPORTS = {
    "German": LocaleExport(
        "Matrikelnr.|Nachname|Geschlecht|Geburtsdatum|Startsemester|Studiengang|HZB-Punkte|Schnitt 2. Semester"
        "|Exmatrikulationsdatum|Studienstatus",
        "m|w|d",
        "Studienabbruch|Abschluss|immatrikuliert",
        "Matrikelnr.|Semester|Modul|LP|Note",
        lambda y, n: [
            f"SS {format_short_year(y + 1)}" if n % 2 else f"WS {format_short_year(y)}/{format_short_year(y + 1)}"
        ],
        make_grade_scale([5.0], [4.0, 3.7, 3.3, 3.0, 2.7, 2.3, 2.0, 1.7, 1.3, 1.0]),
        date_format="%d.%m.%Y",
        encoding="cp1252",
        title="Hochschule Nordtal, Prüfungsamt\r\nStand: 15.02.2023\r\n\r\n",
    ),
    "Austrian": LocaleExport(
        "Matrikelnummer|Vorname|Geschlecht|Geburtsdatum|Kohorte|Studienfach|Aufnahmetest|Schnitt Sem. II"
        "|Abbruchdatum|Status",
        "männlich|weiblich",
        "abgebrochen|abgeschlossen|aktiv",
        "Matrikelnummer|Jahr|Fachsemester|LV|ECTS|Note|Ergebnis",
        lambda y, n: [y + n % 2, n + 1],
        make_grade_scale([5], [4, 3, 2, 1]),
        format_intake=lambda y: f"{y}W",
        results="nicht bestanden|bestanden",
        is_workbook=True,
    ),
    "Spanish": LocaleExport(
        "Nº expediente|Apellidos y nombre|Sexo|Fecha de nacimiento|Curso de acceso|Titulación|Nota de admisión"
        "|Media 2º cuatrimestre|Fecha de baja|Situación",
        "H|M",
        "Abandono|Titulado|Matriculado",
        "Nº expediente|Curso académico|Cuatrimestre|Asignatura|Créditos|Calificación",
        lambda y, n: [f"{y}-{format_short_year(y + 1)}", f"{n % 2 + 1}C"],
        make_grade_scale(["Suspenso"], ["Aprobado", "Notable", "Sobresaliente"]),
        encoding="cp1252",
    ),
    "Brazilian": LocaleExport(
        "Matrícula|Nome do aluno|Sexo|Data de nascimento|Período de ingresso|Curso|Nota ENEM|Média 2º período"
        "|Data de evasão|Situação",
        "Feminino|Masculino",
        "Evadido|Formado|Ativo",
        "Matrícula|Ano|Período|Disciplina|Créditos|Nota|Situação",
        lambda y, n: [y + n % 2, 2 - n % 2],
        make_grade_scale([1.5, 3.0, 4.5, 5.5], [6.0, 7.5, 8.0, 9.5]),
        format_intake=lambda y: f"{y}.2",
        results="Reprovado|Aprovado",
    ),
    "French": LocaleExport(
        "N° étudiant|Nom|Sexe|Date de naissance|Promotion|Filière|Note au bac|Moyenne 2ème semestre"
        "|Date d'abandon|Statut",
        "F|H",
        "Abandon|Diplômé|Inscrit",
        "N° étudiant|Année d'études|Semestre|UE|ECTS|Note",
        lambda y, n: [f"L{n // 2 + 1}", f"S{n % 2 + 1}"],
        make_grade_scale(["4/20", "7,5/20", "9/20"], ["10/20", "12,5/20", "15/20", "18/20"]),
        format_intake=lambda y: f"{y}-{y + 1}",
        encoding="utf-16",
        sep="\t",
    ),
    "Dutch": LocaleExport(
        "Studentnummer|Achternaam|Geslacht|Geboortedatum|Cohort|Opleiding|Eindexamencijfer|Gemiddelde semester 2"
        "|Datum uitschrijving|Status",
        "M|V",
        "Uitgevallen|Afgestudeerd|Ingeschreven",
        "Studentnummer|Collegejaar|Semester|Vak|EC|Cijfer|Resultaat",
        lambda y, n: [f"{y}/{y + 1}", n % 2 + 1],
        make_grade_scale([3.0, 4.5, 5.4], [5.5, 6.5, 7.5, 9.0]),
        format_intake=lambda y: y,
        results="niet behaald|behaald",
        date_format="%d-%m-%Y",
    ),
    "Polish": LocaleExport(
        "Nr albumu|Imię i nazwisko|Płeć|Data urodzenia|Rok rozpoczęcia|Kierunek|Punkty rekrutacyjne"
        "|Średnia semestr 2|Data skreślenia|Status",
        "K|M",
        "skreślony|absolwent|aktywny",
        "Nr albumu|Cykl|Przedmiot|ECTS|Ocena",
        lambda y, n: [f"{y}/{format_short_year(y + 1)}{'ZL'[n % 2]}"],
        make_grade_scale([2.0], [3.0, 3.5, 4.0, 4.5, 5.0]),
        format_intake=lambda y: f"{y}/{format_short_year(y + 1)}",
        date_format="%d.%m.%Y r.",
    ),
    "Italian": LocaleExport(
        "Matricola|Cognome|Sesso|Data di nascita|Coorte|Corso di laurea|Voto di maturità|Media secondo semestre"
        "|Data rinuncia|Stato",
        "F|M",
        "Rinuncia|Laureato|Iscritto",
        "Matricola|Anno accademico|Semestre|Insegnamento|CFU|Voto",
        lambda y, n: [f"{y}/{y + 1}", ["I", "II"][n % 2]],
        make_grade_scale([10, 15, 17], [18, 22, 25, 28, 30, "30L"]),
        is_workbook=True,
    ),
    "Russian": LocaleExport(
        "Номер зачётки|ФИО|Пол|Дата рождения|Год поступления|Специальность|Балл ЕГЭ|Средний балл, 2 семестр"
        "|Дата отчисления|Статус",
        "М|Ж",
        "отчислен|выпускник|обучается",
        "Номер зачётки|Семестр|Дисциплина|ЗЕТ|Оценка",
        lambda y, n: [n + 1],
        make_grade_scale([2], [3, 4, 5]),
        format_intake=lambda y: y,
        date_format="%d.%m.%Y",
        encoding="cp1251",
    ),
    "Chinese": LocaleExport(
        "学号|学生姓名|性别|出生日期|入学年份|专业名称|高考成绩|第二学期平均分|退学日期|学籍状态",
        "男|女",
        "退学|毕业|在读",
        "学号|学年学期|课程|学分|总评成绩",
        lambda y, n: [f"{y}-{y + 1}学年第{'一二'[n % 2]}学期"],
        make_grade_scale([20, 35, 45], [60, 70, 85, 96]),
        format_intake=lambda y: f"{y}级",
        date_format="%Y年%m月%d日",
        sep=",",
        decimal=".",
    ),
    "Korean": LocaleExport(
        "학번|성명|성별|생년월일|입학학기|전공|입시점수|2학기 평점|자퇴일자|학적상태",
        "남|여",
        "자퇴|졸업|재학",
        "학번|학년도|학기|과목|학점|성적",
        lambda y, n: [y + n % 2, f"{2 - n % 2}학기"],
        make_grade_scale(["F"], ["D0", "C0", "C+", "B0", "B+", "A0", "A+"]),
        format_intake=lambda y: f"{y}년 2학기",
        date_format="%Y.%m.%d",
        is_workbook=True,
    ),
    "PeopleSoft": LocaleExport(
        "EMPLID|NAME|SEX|BIRTHDATE|ADMIT_TERM|PROGRAM_CD|HS_RANK|TERM2_GPA|WITHDRAWAL_DATE|STATUS",
        "F|M",
        "Withdrawn|Graduated|Enrolled",
        "EMPLID|STRM|CRSE|UNITS_TAKEN|GRADE",
        lambda y, n: [f"2{format_short_year(y + 1)}2" if n % 2 else f"2{format_short_year(y)}8"],
        make_grade_scale(["F"], ["D-", "D", "C", "B-", "B+", "A"]),
        date_format="%d-%b-%y",
        sep="|",
        decimal=".",
    ),
    "Canadian": LocaleExport(
        "Student No.|Last name|Gender|DOB|Entry term|Major|Admission average|Second term average|Left on|Outcome",
        "Woman|Man",
        "Did not return|Graduated|In progress",
        "student|Session|Course|Credits|Grade",
        lambda y, n: [f"W{format_short_year(y + 1)}" if n % 2 else f"F{format_short_year(y)}"],
        make_grade_scale(["F"], ["D", "C", "B", "A"]),
        date_format="%B %d, %Y",
        sep=",",
        decimal=".",
    ),
}
