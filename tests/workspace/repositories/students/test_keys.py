from core.workspace.repositories.students.keys import normalize_name


def test_name_key_normalizes_case_whitespace_and_unicode():
    assert normalize_name("A.  Pen\u0303a ") == normalize_name("a.\u00a0PE\u00d1A") != normalize_name("A. Pena")
    assert normalize_name("007") != normalize_name("7")
