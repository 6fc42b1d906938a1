import io
import json
import random
import zipfile

import pytest
from database_dump import dump_database
from workspace_factories import (
    ANA,
    SPECIAL_CHARACTERS,
    create_accounts,
    get_model_file,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
    sign_in_as,
)

from core.errors import InputError
from core.outreach.playbook import get_default_playbook
from core.workspace.backups import restore_backup
from core.workspace.database.connection import Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.cohorts import delete_cohort
from core.workspace.repositories.playbooks import save_playbook


@pytest.fixture
def backup_path(session, cli, tmp_path):
    create_accounts(session)
    publish_frame(session, age_days=7)
    log_contact(sign_in_as(session, ANA), list_students(session, search="Anapupil")[0], SPECIAL_CHARACTERS)
    save_playbook(session, get_default_playbook())
    publish_frame(session, make_current_frame().iloc[1:])
    delete_cohort(session, 2)
    assert cli("backup", "--out", tmp_path / "backup.zip").exit_code == 0
    return tmp_path / "backup.zip"


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_restore_backup_round_trips_across_databases(session, backup_path, target, tmp_path, request):
    url = request.getfixturevalue("postgresql")() if target == "postgresql" else ""
    target_session = Workspace(tmp_path / "other", url).create_session(LOCAL_USER)
    restore_backup(target_session, backup_path)
    restored_tables = dump_database(target_session)
    assert "restored" in restored_tables["audit_log"].pop()
    assert restored_tables == dump_database(session)
    assert backup_path.stat().st_mode & 0o077 == 0
    # The deleted list's id is not reused, so an old link cannot lead to another student.
    assert publish_frame(target_session, make_current_frame().iloc[2:]).list_id == 3
    target_session.workspace.engine.dispose()


def test_restore_requires_replace_for_non_empty_workspace(session, backup_path, cli):
    log_contact(session, list_students(session)[0], "Since the backup")
    result = cli("restore", backup_path)
    assert result.exit_code == 2 and "--replace" in result.stderr and len(dump_database(session)["entries"]) == 2
    assert cli("restore", backup_path, "--replace").exit_code == 0
    assert len(dump_database(session)["entries"]) == 1


def rewrite_member(data, name, transform):
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        for member in source.namelist():
            if (content := transform(source.read(member)) if member == name else source.read(member)) is not None:
                target.writestr(member, content)
    return buffer.getvalue()


def test_restore_backup_rejects_corrupt_file_atomically(session, backup_path):
    data, expected, rng = backup_path.read_bytes(), dump_database(session), random.Random(0)

    def rewrite_manifest(**changes):
        return rewrite_member(data, "staycourse-backup.json", lambda text: json.dumps(json.loads(text) | changes))

    flipped_variants = [
        data[:offset] + bytes([data[offset] ^ 255]) + data[offset + 1 :]
        for offset in rng.sample(range(len(data) // 2), 5)
    ]
    for corrupt_data in (
        *(b"", b"not a zip", data[: len(data) // 2], get_model_file().data, *flipped_variants),
        *(rewrite_manifest(revision="9999"), rewrite_manifest(format=2), rewrite_manifest(rows={})),
        rewrite_member(data, "entries.arrows", lambda _: None),
        rewrite_member(data, "list_rows.arrows", lambda content: content[:3000]),
        rewrite_member(data, "entries.arrows", lambda _: zipfile.ZipFile(backup_path).read("jobs.arrows")),
    ):
        (file := backup_path.with_name("damaged.zip")).write_bytes(corrupt_data)
        with pytest.raises(InputError, match=r"damaged|later version"):
            restore_backup(session, file, replace=True)
    assert dump_database(session) == expected
