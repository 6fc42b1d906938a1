"""Every combination of roles against every read and write, from one table of expectations."""

import importlib
import inspect
import io
import itertools
import pickle
import pkgutil
from annotationlib import Format
from collections import defaultdict
from collections.abc import Set
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime
from enum import IntEnum
from unittest.mock import ANY

import pandas as pd
from campaign_factories import create_campaign, make_audience
from factories import make_source_tables
from sqlalchemy import false
from workspace_factories import (
    ANA,
    BEN,
    create_accounts,
    get_model_file,
    get_past_date,
    get_simulated_training,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
    set_high_risk_values,
    sign_in_as,
)

import core.workspace
from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.ingestion.readers.dispatch import InputFile
from core.outreach.alerts import AlertRule, AlertRules
from core.outreach.campaigns.message import CampaignText
from core.outreach.contact_log import ContactEntry
from core.outreach.playbook import get_default_playbook
from core.outreach.referrals import ReferralStatus
from core.scoring.bands import Capacity
from core.scoring.summaries.results import ListSummary
from core.workflows.administration import account_import, audited_exports
from core.workflows.advising import student_profile
from core.workflows.advising.campaigns import export_campaign
from core.workflows.publishing import publish
from core.workflows.publishing.as_of import AsOf
from core.workflows.scoring.pipeline import score_cohort
from core.workspace import backups
from core.workspace.database import connection, query_cache
from core.workspace.database.dialects import LockMode
from core.workspace.database.schema import model_candidates
from core.workspace.permissions import LOCAL_USER, ROLE_PERMISSIONS, Permission, PermissionDeniedError, get_permissions
from core.workspace.repositories import (
    accounts,
    audit_log,
    cohorts,
    contact_log,
    jobs,
    models,
    outcome_counts,
    outreach_statistics,
    playbooks,
    publications,
    row_access,
    scheduled_tasks,
    sign_in,
    sign_outs,
    weekly_queue,
)
from core.workspace.repositories.alerts import instructors
from core.workspace.repositories.alerts import reader as alert_reader
from core.workspace.repositories.alerts import writer as alert_writer
from core.workspace.repositories.campaigns import experiments, members
from core.workspace.repositories.campaigns import messages as campaign_messages
from core.workspace.repositories.campaigns import reader as campaign_reader
from core.workspace.repositories.campaigns import writer as campaign_writer
from core.workspace.repositories.mail import attempts, outbox
from core.workspace.repositories.referrals import advisors, inbox
from core.workspace.repositories.referrals.statistics import compute_referral_statistics
from core.workspace.repositories.refresh import candidates, freshness, plans, runs
from core.workspace.repositories.refresh import sources as saved_sources
from core.workspace.repositories.risk_lists import (
    bands,
    capacity,
    holdout,
    reader,
    stages,
    student_detail,
    summaries,
    writer,
)
from core.workspace.repositories.storage import archiving, list_archives, retention
from core.workspace.repositories.students import erasure


class Scope(IntEnum):
    DENIED = 0
    CASELOAD = 1
    ALL = 2


# What each role grants. An administrator has Scope.ALL everywhere, and an account has the widest of its roles' scopes.
ANY_ROLE = dict.fromkeys(ROLE_PERMISSIONS, Scope.ALL)
LISTS = {"advisor": Scope.ALL, "analyst": Scope.ALL, "leadership": Scope.ALL}
AGGREGATES = {"analyst": Scope.ALL, "leadership": Scope.ALL}
STAFF = {"advisor": Scope.ALL, "analyst": Scope.ALL}
ADVISOR = {"advisor": Scope.ALL}
ANALYST = {"analyst": Scope.ALL}
ADMINISTRATOR = {}
STUDENTS = {"advisor": Scope.CASELOAD, "analyst": Scope.ALL}
NOTES = {"advisor": Scope.CASELOAD}
INSTRUCTOR = {"instructor": Scope.ALL}
ROSTER = {"instructor": Scope.CASELOAD}
# The student in the caseload is referred to OWN_OFFICE, and the other student to another office.
OFFICE = {"office": Scope.CASELOAD}

EXPECTATIONS = {
    account_import.import_accounts: ADMINISTRATOR,
    accounts.get_weekly_capacity: ADVISOR,
    accounts.list_accounts: ANALYST,
    accounts.remove_account: ADMINISTRATOR,
    accounts.reset_sign_ins: ADMINISTRATOR,
    accounts.save_account: ADMINISTRATOR,
    advisors.close_referral: NOTES,
    advisors.list_assigned_offices: ADVISOR,
    advisors.list_referral_updates: NOTES,
    advisors.list_student_referrals: NOTES,
    advisors.mark_replies_read: NOTES,
    advisors.postpone_referral: NOTES,
    inbox.add_reply: OFFICE,
    inbox.count_inbox: OFFICE,
    inbox.list_inbox: OFFICE,
    compute_referral_statistics: AGGREGATES,
    attempts.claim_message: ADMINISTRATOR,
    attempts.defer_messages: ADMINISTRATOR,
    attempts.expire_messages: ADMINISTRATOR,
    attempts.list_due_ids: ADMINISTRATOR,
    attempts.mark_sending: ADMINISTRATOR,
    attempts.record_result: ADMINISTRATOR,
    alert_reader.count_alerts: AGGREGATES,
    alert_reader.count_open_alerts: NOTES,
    alert_reader.list_student_alerts: NOTES,
    alert_writer.raise_rule_alerts: ANALYST,
    audit_log.read_audit_log: ADMINISTRATOR,
    audit_log.write_audit_event: ANY_ROLE,
    audit_log.write_audit_event_once: ANY_ROLE,
    audited_exports.export_audit_log: ADMINISTRATOR,
    audited_exports.export_contact_log: NOTES,
    audited_exports.export_model: ANALYST,
    audited_exports.export_risk_list: STUDENTS,
    backups.is_empty: ADMINISTRATOR,
    backups.restore_backup: ADMINISTRATOR,
    backups.write_backup: ADMINISTRATOR,
    backups.write_snapshot: ADMINISTRATOR,
    bands.compute_bands: ANALYST,
    bands.read_risks: ANALYST,
    bands.refresh_bands: ANALYST,
    bands.set_bands: ANALYST,
    stages.read_stages: ANALYST,
    summaries.count_listed_students: AGGREGATES,
    summaries.load_summary: AGGREGATES,
    summaries.store_summary: ANALYST,
    candidates.decide_candidate: ANALYST,
    candidates.list_candidates: ANALYST,
    freshness.get_freshness: LISTS,
    plans.delete_plan: ADMINISTRATOR,
    plans.list_plans: ANALYST,
    plans.store_plan: ADMINISTRATOR,
    runs.list_runs: ANALYST,
    runs.list_unresolved_runs: ANALYST,
    saved_sources.delete_source: ADMINISTRATOR,
    saved_sources.list_sources: ANALYST,
    saved_sources.store_source: ADMINISTRATOR,
    summaries.sum_risks: AGGREGATES,
    capacity.inherit_capacity: ANALYST,
    capacity.read_cumulative_risks: AGGREGATES,
    capacity.set_capacity: ANALYST,
    campaign_messages.enqueue_campaign_messages: ADVISOR,
    campaign_messages.preview_messages: NOTES,
    campaign_reader.get_campaign: ADVISOR,
    campaign_reader.get_experiment: ADVISOR,
    campaign_reader.list_campaigns: ADVISOR,
    campaign_writer.delete_campaign: ADMINISTRATOR,
    campaign_writer.preview_audience: NOTES,
    campaign_writer.start_campaign: ADVISOR,
    campaign_writer.update_campaign: ADMINISTRATOR,
    experiments.list_experiments: AGGREGATES,
    export_campaign: NOTES,
    members.get_progress: NOTES,
    members.list_members: NOTES,
    members.log_campaign_contacts: NOTES,
    archiving.archive_next_list: ANALYST,
    list_archives.restore_list: AGGREGATES,
    retention.delete_expired_uploads: ANALYST,
    retention.get_storage_status: ADMINISTRATOR,
    retention.list_expiring_uploads: ADMINISTRATOR,
    retention.store_retention_days: ADMINISTRATOR,
    cohorts.add_cohort: ANALYST,
    cohorts.insert_cohort: ANALYST,
    cohorts.prepare_cohort: ANALYST,
    cohorts.delete_cohort: ANALYST,
    cohorts.get_cohort: AGGREGATES,
    cohorts.list_cohorts: AGGREGATES,
    cohorts.load_sources: ANALYST,
    cohorts.replace_sources: ANALYST,
    cohorts.update_cohort: ANALYST,
    contact_log.count_entries: NOTES,
    contact_log.find_entry_students: NOTES,
    contact_log.list_entries: NOTES,
    contact_log.list_student_entries: NOTES,
    contact_log.log_entry: NOTES,
    erasure.erase_student: ADMINISTRATOR,
    erasure.export_student: ADMINISTRATOR,
    erasure.find_student: ADMINISTRATOR,
    erasure.find_student_keys: ADMINISTRATOR,
    holdout.aggregate_by_programme: AGGREGATES,
    holdout.read_holdout_predictions: ANALYST,
    holdout.read_holdout_values: ANALYST,
    holdout.read_shap_sample: ANALYST,
    instructors.list_courses: INSTRUCTOR,
    instructors.load_roster: ROSTER,
    instructors.raise_alert: ROSTER,
    jobs.add_job: ANALYST,
    jobs.dismiss_finished_jobs: ANALYST,
    jobs.get_job: ANALYST,
    jobs.list_undismissed_jobs: ANALYST,
    jobs.update_running_job: ANALYST,
    models.add_model: ANALYST,
    models.delete_model: ANALYST,
    models.find_model_id: ANALYST,
    models.join_series: ANALYST,
    models.list_models: AGGREGATES,
    models.list_series: AGGREGATES,
    models.load_card: AGGREGATES,
    models.load_model: ANALYST,
    models.read_model_file: ANALYST,
    models.resolve_erased_model: ANALYST,
    models.update_card: ANALYST,
    outbox.cancel_messages: ADMINISTRATOR,
    outbox.count_messages: ADMINISTRATOR,
    outbox.list_messages: ADMINISTRATOR,
    outbox.retry_messages: ADMINISTRATOR,
    outcome_counts.load_band_outcomes: AGGREGATES,
    outcome_counts.count_outcomes: ANALYST,
    outreach_statistics.compute_outreach_statistics: AGGREGATES,
    playbooks.load_band_policy: AGGREGATES,
    playbooks.load_playbook: STAFF,
    playbooks.load_queue_settings: AGGREGATES,
    playbooks.save_playbook: ADMINISTRATOR,
    publications.add_publication: ANALYST,
    publications.end_publication: ANALYST,
    publications.get_caseload_names: ANALYST,
    publications.get_current_publication: LISTS,
    publications.get_fingerprint: AGGREGATES,
    publications.list_active_publications: LISTS,
    publications.list_current_publications: LISTS,
    publications.list_notices: LISTS,
    publications.list_publications: LISTS,
    publications.list_stale_predecessors: LISTS,
    publications.list_visible_publications: STAFF,
    publications.read_primary_rows: ANALYST,
    publications.withdraw_before_deletion: ANALYST,
    publications.withdraw_publication: ANALYST,
    publish.publish_files: ANALYST,
    query_cache.get_or_compute: AGGREGATES,
    reader.count_by_group: AGGREGATES,
    reader.count_students: STUDENTS,
    reader.find_reusable_list: AGGREGATES,
    reader.find_students: STUDENTS,
    reader.parse_student_rows: STAFF,
    reader.get_holdout_list: AGGREGATES,
    reader.get_latest_list: AGGREGATES,
    reader.get_list: LISTS,
    reader.get_visible_counts: STUDENTS,
    reader.list_risk_lists: AGGREGATES,
    row_access.is_advisee: NOTES,
    scheduled_tasks.acquire_lease: ADMINISTRATOR,
    scheduled_tasks.register_task: ADMINISTRATOR,
    scheduled_tasks.release_lease: ADMINISTRATOR,
    scheduled_tasks.renew_lease: ADMINISTRATOR,
    student_detail.get_list_model: STAFF,
    student_detail.get_list_model_card: LISTS,
    student_detail.is_list_model_withdrawn: LISTS,
    student_detail.load_student_view: STUDENTS,
    student_profile.export_printable_record: STUDENTS,
    student_profile.load_student_profile: STUDENTS,
    weekly_queue.build_weekly_queue: NOTES,
    weekly_queue.count_unassigned_alerted: ADMINISTRATOR,
    weekly_queue.count_unassigned_high: ANALYST,
    writer.add_list: ANALYST,
    writer.copy_list: ANALYST,
    writer.insert_list: ANALYST,
    writer.prepare_list: ANALYST,
}
# The first reads no data, and the rest run before there is an actor.
EXEMPT = {contact_log.can_amend, sign_in.authenticate_user, sign_outs.is_signed_out, sign_outs.record_sign_out}

ROLE_COMBINATIONS = [
    roles for size in range(len(ROLE_PERMISSIONS) + 1) for roles in itertools.combinations(ROLE_PERMISSIONS, size)
]
STUDENT_COUNT = 20
OWN_COURSE, OWN_OFFICE = "BIO 101", "Financial Aid"
CASELOAD_NOTE, OTHER_NOTE = "Note in the caseload", "Note outside the caseload"
OWN_MESSAGE, OTHER_MESSAGE = "Message to their own office", "Message to another office"
# Whether a result covers the student, where it does not name them. The caseload has one of the two contacts.
COVERAGE_CHECKS = {
    campaign_writer.preview_audience: lambda result, is_in_caseload: (
        result.eligible_count >= (1 if is_in_caseload else STUDENT_COUNT)
    ),
    members.get_progress: lambda result, is_in_caseload: (
        result.student_count >= (1 if is_in_caseload else STUDENT_COUNT)
    ),
    members.log_campaign_contacts: lambda result, is_in_caseload: result >= (1 if is_in_caseload else STUDENT_COUNT),
    alert_reader.count_open_alerts: lambda result, is_in_caseload: result >= (1 if is_in_caseload else STUDENT_COUNT),
    alert_reader.list_student_alerts: lambda result, is_in_caseload: bool(result),
    instructors.raise_alert: lambda result, is_in_caseload: True,
    row_access.is_advisee: lambda result, is_in_caseload: result,
    **dict.fromkeys(
        (advisors.close_referral, advisors.mark_replies_read, advisors.postpone_referral, inbox.add_reply),
        lambda result, is_in_caseload: True,
    ),
    inbox.count_inbox: lambda result, is_in_caseload: len(result) >= (1 if is_in_caseload else 2),
    contact_log.log_entry: lambda result, is_in_caseload: True,
    contact_log.count_entries: lambda result, is_in_caseload: result.contact_count >= (1 if is_in_caseload else 2),
    reader.count_students: lambda result, is_in_caseload: result == 1,
    reader.get_visible_counts: lambda result, is_in_caseload: (
        result.student_count >= (1 if is_in_caseload else STUDENT_COUNT)
    ),
}


def get_parameters(function):
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def get_expected_scope(grants, roles):
    scopes = [Scope.ALL if role == "administrator" else grants.get(role, Scope.DENIED) for role in roles]
    return max(scopes, default=Scope.DENIED)


def iterate_entry_points():
    """Yield the public functions of core.workspace that open their own transaction."""
    for module_info in pkgutil.walk_packages(core.workspace.__path__, "core.workspace."):
        if ".migrations" in module_info.name:
            continue
        module = importlib.import_module(module_info.name)
        for name, function in inspect.getmembers(module, inspect.isfunction):
            parameters = get_parameters(function).keys()
            is_public = function.__module__ == module.__name__ and not name.startswith("_")
            # A function that takes a connection runs inside a transaction whose permission has been checked.
            if is_public and parameters & {"session", "workspace"} and "connection" not in parameters:
                yield function


def test_expectations_list_every_public_workspace_function():
    covered = {function for function in EXPECTATIONS if function.__module__.startswith("core.workspace.")} | EXEMPT
    assert set(iterate_entry_points()) == covered, "Update EXPECTATIONS, and the parameters in make_arguments."


class RecordingPermissions(Set):
    """A permission set that records the result of each membership test in `checks`. Iteration tests every permission.

    A call has the same outcome for all actors who agree on its `checks`, so they share one run.
    """

    def __init__(self, permissions):
        self._permissions, self.checks = frozenset(permissions), {}

    def __contains__(self, permission):
        return self.checks.setdefault(permission, permission in self._permissions)

    def __iter__(self):
        return iter([permission for permission in Permission if permission in self])

    def __len__(self):
        return sum(1 for _ in self)


class Rollback(Exception):
    pass


@contextmanager
def roll_back_changes(workspace, actor):
    """Yield a session for `actor` whose transactions are all part of one that is rolled back."""
    session = workspace.create_session(LOCAL_USER)
    with suppress(Rollback), session.transaction(Permission.ADMINISTER, LockMode.EXCLUSIVE):
        session.actor = actor
        yield session
        raise Rollback


def get_course(student_name):
    """The account teaches exactly the students whom it advises."""
    return OWN_COURSE if student_name.startswith("Anapupil") else "ART 101"


def make_refresh_arguments(session, model_id):
    """Store a plan with a candidate on offer, and return the arguments that refer to them."""
    source_id, unused_source_id = (
        saved_sources.store_source(session, saved_sources.Source(name, "sis", "SELECT 1")) for name in ("a", "b")
    )
    settings = plans.PlanSettings(model_id, source_id)
    plan_id = plans.store_plan(session, "Main", settings)
    with session.transaction(Permission.EDIT_DATA) as database:
        run_id = runs.insert_run(database, plan_id, "scheduler", runs.ProcessIdentity("host", 1, 0))
        candidate_id = candidates.insert_candidate(database, "scheduler", run_id, model_id, 100)
        database.execute(model_candidates.update().values(status="offered", model_id=model_id))
    return {
        "plan_id": plan_id,
        (candidates.decide_candidate, "adopt"): True,
        (candidates.decide_candidate, "candidate_id"): candidate_id,
        (plans.store_plan, "list_name"): "Main",
        (plans.store_plan, "settings"): settings,
        (saved_sources.delete_source, "source_id"): unused_source_id,
        (saved_sources.store_source, "source"): saved_sources.Source("c", "sis", "SELECT 1"),
    }


def make_arguments(session, tmp_path):
    """Fill the workspace, and return valid arguments, keyed by parameter name or by (function, parameter name)."""
    create_accounts(session)
    # The account has every kind of assignment under every combination, so none may grant access without its role.
    account = next(account for account in accounts.list_accounts(session) if account.email == ANA)
    roles = ["advisor", "instructor", "office"]
    accounts.save_account(session, replace(account, roles=roles, courses=[OWN_COURSE], offices=[OWN_OFFICE]))
    frame = set_high_risk_values(make_current_frame().iloc[:STUDENT_COUNT], slice(None))
    records = pd.DataFrame({"student_id": frame["student_id"], "course": frame["name"].map(get_course)})
    records = records.assign(term="Fall 2026", grade="C", standing="Probation")
    publication = publish_frame(session, frame, records=[records], accept=["single-band"])
    stored_list, model = reader.get_list(session, publication.list_id), get_simulated_training().model
    sources, layout = (
        cohorts.load_sources(session, stored_list.cohort_id),
        cohorts.get_cohort(session, stored_list.cohort_id).layout,
    )
    labels, job_id = build_labels(build_cohort(sources, layout)), jobs.add_job(session, "Finished", {"kind": "study"})
    jobs.update_running_job(session, job_id, status="done")
    for name, note, office, message in (
        ("Anapupil", CASELOAD_NOTE, OWN_OFFICE, OWN_MESSAGE),
        ("Benpupil", OTHER_NOTE, "Registrar", OTHER_MESSAGE),
    ):
        # A follow-up that is due keeps the student in this week's queue.
        log_contact(
            session,
            list_students(session, search=name)[0],
            note,
            age_days=9,
            due_date=get_past_date(1),
            referral=office,
            referral_message=message,
        )
    referral_ids = {referral.student_key: referral.id for referral in inbox.list_inbox(session)}
    for referral_id in referral_ids.values():
        inbox.add_reply(session, referral_id, ReferralStatus.IN_PROGRESS, "Booked")
    with (tmp_path / "backup.zip").open("wb") as file:
        backups.write_backup(session, file)
    return {
        "account": accounts.Account("new@example.edu", roles=["advisor"]),
        "account_id": sign_in_as(session, BEN).actor.account_id,
        "action": "viewed",
        "as_of": date.today(),
        "bands": stored_list.bands,
        "cache_key": "Question",
        "capacity": Capacity(high=2, medium=2, list_size=STUDENT_COUNT),
        "audience": make_audience(),
        "campaign_id": create_campaign(session),
        (members.log_campaign_contacts, "method"): "Phone",
        (campaign_writer.start_campaign, "text"): CampaignText("Name"),
        (campaign_writer.update_campaign, "text"): CampaignText("Name"),
        (campaign_messages.enqueue_campaign_messages, "expected_digest"): ANY,
        "card": model.card,
        "checkpoint": None,
        "checked_at": datetime(2026, 1, 1),
        "cohort_id": stored_list.cohort_id,
        "compute": lambda _: None,
        "detail": "Detail",
        "emails": [BEN],
        "entry": ContactEntry("contact", date.today(), "Email", "Reached"),
        "file": tmp_path / "backup.zip",
        "histories": contact_log.list_entries(session),
        "input_file": InputFile("staff.csv", b"email,name\nnew@example.edu,New\n"),
        "job_id": job_id,
        "labels": labels,
        "last_reply_id": 2,
        "layout": layout,
        "list_condition": false(),
        "list_id": stored_list.id,
        "list_ids": [stored_list.id],
        **make_refresh_arguments(session, stored_list.model_id),
        (summaries.store_summary, "summary"): ListSummary(),
        "message_ids": [1],
        "model": model,
        "model_files": [get_model_file()],
        "model_id": stored_list.model_id,
        "name": "Name",
        "output": io.BytesIO(),
        "playbook": get_default_playbook(),
        "publication_id": publication.id,
        "referral_ids": referral_ids,
        "request": {"kind": "study"},
        "risk_list": score_cohort(sources, model),
        "retention_days": 365,
        "rule": None,
        "sources": sources,
        "stored_list": stored_list,
        "suffix": ".csv",
        "title": "Title",
        "today": date.today(),
        "token": "token",
        "transform": lambda card: card,
        (attempts.claim_message, "outbox_id"): 1,
        (attempts.defer_messages, "error"): "Error",
        (attempts.mark_sending, "message"): attempts.ClaimedMessage(1, 1, "id", BEN, "", "Subject", "Body"),
        (attempts.record_result, "message"): attempts.ClaimedMessage(1, 1, "id", BEN, "", "Subject", "Body"),
        (attempts.record_result, "status"): outbox.DeliveryStatus.SENT,
        (outbox.list_messages, "statuses"): list(outbox.DeliveryStatus),
        (alert_writer.raise_rule_alerts, "publication"): publication,
        (alert_writer.raise_rule_alerts, "rules"): AlertRules(probation=AlertRule(enabled=False)),
        (instructors.raise_alert, "note"): "",
        (instructors.raise_alert, "reason"): "Low marks",
        (backups.restore_backup, "replace"): True,
        (cohorts.delete_cohort, "cohort_id"): cohorts.add_cohort(session, "Unpublished", sources, layout, labels),
        (compute_referral_statistics, "since"): get_past_date(1),
        (inbox.add_reply, "status"): ReferralStatus.DONE,
        (inbox.add_reply, "text"): "Reply",
        (jobs.update_running_job, "progress"): 0.5,
        (models.delete_model, "model_id"): models.add_model(session, "Unpublished", model),
        (models.list_series, "model"): models.list_models(session)[0],
        (outcome_counts.count_outcomes, "uploaded_at"): datetime(2026, 1, 1),
        (cohorts.insert_cohort, "pending"): cohorts.prepare_cohort(session, sources, layout, labels),
        (writer.insert_list, "prepared"): writer.prepare_list(session, score_cohort(sources, model), simulated=False),
        (writer.insert_list, "layout_version"): None,
        (writer.prepare_list, "simulated"): False,
        (publish.publish_files, "as_of"): AsOf(date.today()),
        (publish.publish_files, "accept"): ["single-band"],
        (publish.publish_files, "sources"): make_source_tables(frame.iloc[1:]),
        (query_cache.get_or_compute, "permission"): Permission.VIEW_AGGREGATES,
        (reader.parse_student_rows, "rows"): [],
    }


def call_function(function, session, arguments, student):
    arguments = arguments | {"student_id": student.student_id, "student_key": student.student_key, "row": student.row}
    arguments |= {
        "course": get_course(student.name),
        "identifier": student.student_id,
        "identifiers": [student.student_id],
        "referral_id": arguments["referral_ids"][student.student_key],
        "student_filter": reader.StudentFilter(student.name),
    }
    keywords = {key[1]: value for key, value in arguments.items() if key[0] is function}
    positional = []
    for name, parameter in list(get_parameters(function).items())[1:]:
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += arguments[name]
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD:
            keywords[name] = keywords[name] if name in keywords else arguments[name]
    return function(session, *positional, **keywords)


def get_actual_scope(function, workspace, actor, arguments, caseload_student, other_student):
    """Return the scope within which the calls succeed, and their serialized results."""
    is_scoped = Scope.CASELOAD in EXPECTATIONS[function].values()
    covered_keys, results = set(), b""
    for student in (caseload_student, other_student) if is_scoped else (other_student,):
        with roll_back_changes(workspace, actor) as session, suppress(PermissionDeniedError):
            result = call_function(function, session, arguments, student)
            serialized = pickle.dumps(result)
            results += serialized
            if function in COVERAGE_CHECKS:
                is_covered = COVERAGE_CHECKS[function](result, student is caseload_student)
            else:
                is_covered = not is_scoped or student.student_id.encode() in serialized
            if is_covered:
                covered_keys.add(student.student_key)
    if other_student.student_key in covered_keys:
        return Scope.ALL, results
    return Scope.CASELOAD if covered_keys else Scope.DENIED, results


def find_outcome(runs, permissions):
    """Return the outcome of a run in `runs` whose permission checks agree with `permissions`, or None."""
    for checks, outcome in runs:
        if all((permission in permissions) == is_granted for permission, is_granted in checks.items()):
            return outcome
    return None


def test_every_role_combination_gets_its_expected_scope(session, tmp_path, monkeypatch):
    # VACUUM cannot run while the enclosing transaction is open.
    monkeypatch.setattr(connection, "vacuum_database", lambda *args, **kwargs: True)
    # These students are simulated, and the outbox would reject them for every role.
    monkeypatch.setattr("core.workspace.repositories.mail.outbox.is_simulated_key", lambda _: False)
    arguments, mismatches, outcomes = make_arguments(session, tmp_path), [], defaultdict(list)
    caseload_student, other_student = (list_students(session, search=name)[0] for name in ("Anapupil", "Benpupil"))
    account_actor = sign_in_as(session, ANA).actor
    private_values = [
        (CASELOAD_NOTE, NOTES, Scope.CASELOAD),
        (OTHER_NOTE, NOTES, Scope.ALL),
        (OWN_MESSAGE, NOTES | OFFICE, Scope.CASELOAD),
        (OTHER_MESSAGE, NOTES | OFFICE, Scope.ALL),
        *(
            (value, STUDENTS | OFFICE | ROSTER, Scope.CASELOAD)
            for value in (caseload_student.name, caseload_student.student_id)
        ),
        *((value, STUDENTS, Scope.ALL) for value in (other_student.name, other_student.student_id)),
    ]
    for roles in ROLE_COMBINATIONS:
        permissions = get_permissions(roles)
        for function, grants in EXPECTATIONS.items():
            outcome = find_outcome(outcomes[function], permissions)
            if outcome is None:
                recorder = RecordingPermissions(permissions)
                actor = replace(account_actor, permissions=recorder)
                outcome = get_actual_scope(
                    function, session.workspace, actor, arguments, caseload_student, other_student
                )
                outcomes[function].append((recorder.checks, outcome))
            actual, results = outcome
            if actual != (expected := get_expected_scope(grants, roles)):
                mismatches.append(f"{function.__name__} for {roles}: expected {expected.name}, got {actual.name}")
            for value, value_grants, required_scope in private_values:
                if value.encode() in results and get_expected_scope(value_grants, roles) < required_scope:
                    mismatches.append(f"{function.__name__} for {roles}: result contains {value!r}")
    assert not mismatches, "\n".join(mismatches)
