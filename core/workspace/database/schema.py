"""Table definitions. Every change needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
)

from .column_types import StorableText as Text

metadata = MetaData()


def _build_required_column(name: str, column_type: Any, *constraints: Any, **options: Any) -> Column[Any]:
    return Column(name, column_type, *constraints, nullable=False, **options)


def _build_foreign_key(name: str, table: str, **options: Any) -> Column[Any]:
    return _build_required_column(name, Integer, ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def get_utc_now() -> datetime:
    """Return the current time as a naive UTC datetime, the form of every stored time."""
    return datetime.now(UTC).replace(tzinfo=None)


def _build_entity_table(name: str, *columns: Column[Any] | Index) -> Table:
    """Ids are never reused, so a link or a cache key cannot come to refer to another row."""
    return Table(
        name,
        metadata,
        Column("id", Integer, primary_key=True),
        _build_required_column("created_at", DateTime, default=get_utc_now),
        _build_required_column("created_by", Text),
        *columns,
        sqlite_autoincrement=True,
    )


# `students`, `known` and `open` count rows, and the `people` columns the students who have those rows. The nullable
# columns are null where they were not known when the cohort was stored.
cohorts = _build_entity_table(
    "cohorts",
    _build_required_column("name", Text),
    _build_required_column("layout", JSON),
    _build_required_column("simulated", Boolean),
    _build_required_column("students", Integer),
    _build_required_column("known", Integer),
    _build_required_column("open", Integer),
    _build_required_column("layout_version", Integer, server_default="1"),
    Column("people", Integer),
    Column("known_people", Integer),
    Column("open_people", Integer),
    Column("exclusion_reasons", JSON(none_as_null=True)),
    # Set when the retention period deleted its `file_parts`.
    Column("expired_at", DateTime),
)

# Every saved version. The latest is the active one, and null keeps uploads forever.
retention_policies = _build_entity_table("retention_policies", Column("upload_days", Integer))

# Rows that the tables of one `owner` share (see shared_rows.py). Ids are below `id_count`, and `row_count` remain.
row_segments = Table(
    "row_segments",
    metadata,
    _build_required_column("key", Text, primary_key=True),
    _build_required_column("owner", Text),
    _build_required_column("header_digest", Text),
    _build_required_column("id_count", Integer),
    _build_required_column("row_count", Integer),
    _build_required_column("content", LargeBinary),
)

# An upload is stored as its cells and never as the original bytes, so that a student's rows can be deleted. `cells`
# refers to the rows of `segment_keys`. Where that is null, it is a Parquet part that 0.1.0 or 0.2.0 stored.
file_parts = Table(
    "file_parts",
    metadata,
    _build_foreign_key("cohort_id", "cohorts", primary_key=True),
    _build_required_column("file", Integer, primary_key=True),
    _build_required_column("part", Integer, primary_key=True),
    _build_required_column("about", JSON),
    _build_required_column("cells", LargeBinary),
    Column("segment_keys", JSON(none_as_null=True)),
)

models = _build_entity_table(
    "models",
    _build_required_column("name", Text),
    _build_required_column("simulated", Boolean),
    Column("series", Text),
    Column("fit_seconds", Float),
    _build_required_column("card", JSON),
    # `compute_model_digest` before each erasure that rewrote the model. Files downloaded earlier match one.
    Column("former_digests", JSON),
    _build_required_column("file", LargeBinary),
    # Set by an erasure that emptied `file`, which held students' rows. The card and the risk lists stay.
    Column("withdrawn_at", DateTime),
)

# `is_trial` marks a model's holdout list, which has outcomes. `edition` is the cache version. A list is stale if its
# `layout_version` differs from its cohort's.
risk_lists = _build_entity_table(
    "risk_lists",
    _build_foreign_key("model_id", "models"),
    _build_foreign_key("cohort_id", "cohorts"),
    _build_required_column("is_trial", Boolean),
    _build_required_column("typical_risk", Float),
    _build_required_column("warnings", JSON),
    _build_required_column("bands", JSON),
    _build_required_column("fingerprint", Text),
    _build_required_column("edition", Text),
    _build_required_column("layout_version", Integer, server_default="1"),
    Column("display_names", JSON),
    # In words, such as "Fall 2021". Empty unless the model is rolling.
    _build_required_column("as_of_time", Text, server_default=""),
    # A `ListSummary`. It has no group of under 10 people, so erasure has nothing to remove.
    Column("summary", JSON(none_as_null=True)),
    # A serialized `TermSummary`.
    Column("term_summary", JSON(none_as_null=True)),
    # The rows that are in `list_archives` and not in `list_rows`. Null until the list is archived.
    Column("archived_row_count", Integer),
)

# `student_key` identifies a student across lists. `leads` marks their primary row on a list: that of highest risk.
list_rows = Table(
    "list_rows",
    metadata,
    _build_foreign_key("list_id", "risk_lists", primary_key=True),
    _build_required_column("row", Integer, primary_key=True),
    _build_required_column("rank", Integer),
    _build_required_column("student_id", Text),
    _build_required_column("other_ids", Text),
    _build_required_column("name", Text),
    _build_required_column("contact", Text),
    _build_required_column("advisor", Text),
    _build_required_column("programme", Text),
    _build_required_column("search", Text),
    _build_required_column("risk", Float),
    _build_required_column("band", Text),
    _build_required_column("lead_theme", Text),
    _build_required_column("themes", Text),
    _build_required_column("reasons", JSON),
    _build_required_column("notes", Text),
    Column("outcome", Text),
    _build_required_column("student_key", Text),
    _build_required_column("leads", Boolean),
    _build_required_column("advisor_key", Text),
    _build_required_column("programme_key", Text),
    _build_required_column("checkpoint", Text, server_default=""),
    # Selects the row's `student_courses`. Null if no current course is known.
    Column("course_digest", BigInteger),
    Index("list_rows_by_rank", "list_id", "rank"),
    Index("list_rows_by_student", "student_key", "list_id", "band", "leads"),
    Index("list_rows_by_advisor", "list_id", "advisor_key"),
    Index("list_rows_by_programme", "list_id", "programme_key"),
)

# Separate from `list_rows`, so that filtering a list does not read every student's SHAP values (`points`). `typed` (raw
# values) follows the card's value names. Only a sample of a holdout list has `class_points`. `courses` holds serialized
# course recommendations.
list_details = Table(
    "list_details",
    metadata,
    _build_foreign_key("list_id", "risk_lists", primary_key=True),
    _build_required_column("row", Integer, primary_key=True),
    _build_required_column("probabilities", JSON),
    _build_required_column("points", JSON),
    _build_required_column("shown", JSON),
    _build_required_column("typed", JSON),
    Column("class_points", JSON(none_as_null=True)),
    Column("courses", JSON(none_as_null=True)),
    # Each `AlertFact` as a list. The playbook's rules select among them when the list is published.
    Column("alert_facts", JSON(none_as_null=True)),
    # The row's `record_chunks`: a list of digests for each section of the record.
    Column("record_digests", JSON(none_as_null=True)),
)

# A superseded list's rows, details and records. `cells` refers to the rows of `segment_keys`.
list_archives = Table(
    "list_archives",
    metadata,
    _build_foreign_key("list_id", "risk_lists", primary_key=True),
    _build_required_column("section", Text, primary_key=True),
    _build_required_column("segment_keys", JSON),
    _build_required_column("cells", LargeBinary),
)

# Each archived student's primary row, with the columns of `list_rows` that history and outcome monitoring query.
risk_history = Table(
    "risk_history",
    metadata,
    _build_foreign_key("list_id", "risk_lists", primary_key=True),
    _build_required_column("student_key", Text, primary_key=True),
    _build_required_column("row", Integer),
    _build_required_column("risk", Float),
    _build_required_column("band", Text),
    _build_required_column("other_ids", Text),
    _build_required_column("checkpoint", Text),
    sqlite_with_rowid=False,
)

jobs = _build_entity_table(
    "jobs",
    _build_required_column("title", Text),
    _build_required_column("request", JSON),
    _build_required_column("status", Text),
    _build_required_column("progress", Float),
    _build_required_column("message", Text),
    # A structured message, which may quote cells. It follows the text in `message`.
    Column("detail", JSON(none_as_null=True)),
    Column("pid", Integer),
    Column("process_started", Float),
    _build_required_column("dismissed", Boolean, default=False),
)

# Advisors see the latest one of each `list_name` that is neither withdrawn nor ended. A trigger rejects the deletion of
# the list of one that is not withdrawn. `list_id` is not a foreign key: a withdrawn publication outlives its list.
publications = _build_entity_table(
    "publications",
    _build_required_column("list_id", Integer),
    _build_required_column("as_of", Date),
    Column("checkpoint", Text),
    _build_required_column("simulated", Boolean),
    _build_required_column("in_band", JSON),
    Column("withdrawn_at", DateTime),
    Column("withdrawn_by", Text),
    _build_required_column("fingerprint", Text, server_default=""),
    # Stored redacted, so every role may read them and erasure has nothing to remove.
    Column("accepted_findings", JSON),
    _build_required_column("list_name", Text, server_default="Main"),
    # Set on every earlier publication of the name too, so that a withdrawal does not make one of them current.
    Column("ended_at", DateTime),
    Column("ended_by", Text),
)

# One cohort's outcomes, counted for one band of a list that was published before the cohort was uploaded.
outcome_counts = Table(
    "outcome_counts",
    metadata,
    _build_foreign_key("publication_id", "publications", primary_key=True),
    _build_foreign_key("cohort_id", "cohorts", primary_key=True),
    _build_required_column("band", Text, primary_key=True),
    _build_required_column("listed", Integer),
    _build_required_column("known", Integer),
    _build_required_column("at_risk", Integer),
    _build_required_column("expected", Float),
)

# `alias` is a student's random surrogate key, and the logs' only reference to them: deleting this row anonymizes the
# audit log without changing it. A row with a foreign key to it is erased with the student, and prevents pruning.
students = Table(
    "students",
    metadata,
    _build_required_column("alias", Text, primary_key=True),
    _build_required_column("student_key", Text, unique=True),
    _build_required_column("name", Text, server_default=""),
)

# `kind` is "email", or names the column (see ownership.py). `is_primary` marks a layout's first id, and `cohort_id`
# is the first cohort that gave the value. Several students can hold one value, which then identifies none of them.
student_identifiers = Table(
    "student_identifiers",
    metadata,
    _build_required_column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
    _build_required_column("kind", Text, primary_key=True),
    _build_required_column("value", Text, primary_key=True),
    _build_required_column("is_primary", Boolean),
    Column("cohort_id", Integer, ForeignKey("cohorts.id", ondelete="SET NULL")),
    Index("student_identifiers_by_value", "value"),
)

# The students who have a row in any of a cohort's tables.
cohort_students = Table(
    "cohort_students",
    metadata,
    _build_required_column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
    _build_foreign_key("cohort_id", "cohorts", primary_key=True),
    sqlite_with_rowid=False,
)

# These two are content-addressed: lists refer to their rows by `digest`, so a list stores only what has changed.
# `student_courses` has each set of courses that a student has had; the set on their list row is the current one.
student_courses = Table(
    "student_courses",
    metadata,
    _build_required_column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
    _build_required_column("digest", BigInteger, primary_key=True),
    _build_required_column("course_key", Text, primary_key=True),
    _build_required_column("course", Text),
    Index("student_courses_by_course", "course_key"),
)

# `content` is a JSON array of consecutive terms, course results or coursework items.
record_chunks = Table(
    "record_chunks",
    metadata,
    _build_required_column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
    _build_required_column("digest", BigInteger, primary_key=True),
    _build_required_column("content", Text),
)

# A trigger rejects updates: a correction is a new row that `amends` the first. `token` is an idempotency key.
entries = _build_entity_table(
    "entries",
    _build_required_column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE")),
    Column("amends", Integer),
    _build_required_column("token", Text, unique=True),
    _build_required_column("listed_risk", Float),
    _build_required_column("listed_band", Text),
    _build_required_column("kind", Text),
    _build_required_column("day", Date),
    _build_required_column("how", Text),
    _build_required_column("result", Text),
    _build_required_column("referral", Text),
    _build_required_column("note", Text),
    Column("until", Date),
    Column("band", Text),
    _build_required_column("struck_out", Boolean),
    # Not a foreign key: an entry outlives its author's account, and account ids are never reused.
    Column("author_id", Integer),
    # The source of `listed_risk` and `listed_band`. Null stands for the default list name.
    Column("publication_id", Integer),
    _build_required_column("referral_message", Text, server_default=""),
    Column("referral_due_date", Date),
    Index("entries_by_student", "alias"),
    Index("entries_by_author", "author_id"),
    Index("entries_by_first", "amends"),
)

# `key` identifies a rule's fact, or is an instructor's idempotency key. `last_entry_id` is the highest id in `entries`
# when the alert was raised: only a later contact closes it. `raised_by` and `author_id` are an instructor's.
alerts = _build_entity_table(
    "alerts",
    _build_required_column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE")),
    _build_required_column("kind", Text),
    _build_required_column("key", Text),
    _build_required_column("course", Text),
    _build_required_column("summary", Text),
    _build_required_column("note", Text),
    _build_required_column("raised_by", Text),
    _build_required_column("raised_on", Date),
    _build_required_column("last_entry_id", Integer),
    Column("author_id", Integer),
    Index("alerts_by_student", "alias", "key", unique=True),
    Index("alerts_by_author", "author_id"),
)

# Every publication whose list had the fact of a rule's alert. The alert is retracted once all of them are withdrawn.
alert_publications = Table(
    "alert_publications",
    metadata,
    _build_foreign_key("alert_id", "alerts", primary_key=True),
    _build_foreign_key("publication_id", "publications", primary_key=True),
)

# `token` is an idempotency key. `author_id` is not a foreign key, as in `entries`.
campaigns = _build_entity_table(
    "campaigns",
    Column("author_id", Integer),
    _build_required_column("token", Text, unique=True),
    _build_required_column("name", Text),
    _build_required_column("subject", Text),
    _build_required_column("body", Text),
    _build_required_column("booking_url", Text),
    _build_required_column("list_name", Text),
    _build_required_column("started_on", Date),
    _build_required_column("simulated", Boolean),
)

# `other_ids`, `risk` and `stage` (the term number, or 0) are from the student's row on the list at the start.
campaign_members = Table(
    "campaign_members",
    metadata,
    _build_foreign_key("campaign_id", "campaigns", primary_key=True),
    _build_required_column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
    _build_required_column("arm", Text),
    _build_required_column("other_ids", Text),
    _build_required_column("risk", Float),
    _build_required_column("stratum", Integer),
    _build_required_column("stage", Integer),
    Index("campaign_members_by_student", "alias"),
)

# Once this row exists, triggers reject any change to it or to the campaign's members, except a student's erasure.
experiments = Table(
    "experiments",
    metadata,
    _build_foreign_key("campaign_id", "campaigns", primary_key=True),
    _build_required_column("seed", Integer),
    _build_required_column("treatment_count", Integer),
    _build_required_column("control_count", Integer),
    Column("detectable_effect", Float),
    _build_required_column("reserved_until", Date),
    _build_required_column("outcome", JSON),
    _build_required_column("outcome_verb", Text),
)

# An experiment's result according to one cohort. The nullable columns are set only if there is an estimate.
experiment_results = Table(
    "experiment_results",
    metadata,
    _build_required_column(
        "campaign_id", Integer, ForeignKey("experiments.campaign_id", ondelete="CASCADE"), primary_key=True
    ),
    _build_foreign_key("cohort_id", "cohorts", primary_key=True),
    _build_required_column("status", Text),
    _build_required_column("treatment_known", Integer),
    _build_required_column("control_known", Integer),
    Column("treatment_at_risk", Integer),
    Column("control_at_risk", Integer),
    Column("difference", Float),
    Column("low", Float),
    Column("high", Float),
)

# One for each office that a contact refers to; `entry_id` is the contact's first version. The message and the student's
# details are copies, so that an office's queries read neither `entries` nor `list_rows`. `sent_at` is when the status
# last became "new".
referrals = _build_entity_table(
    "referrals",
    _build_required_column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE")),
    _build_required_column("student_id", Text),
    _build_required_column("student_name", Text),
    _build_required_column("student_contact", Text),
    _build_required_column("office", Text),
    _build_required_column("office_key", Text),
    _build_required_column("message", Text),
    _build_required_column("status", Text),
    _build_foreign_key("entry_id", "entries"),
    Column("author_id", Integer),
    _build_required_column("sent_at", DateTime),
    Column("amended_at", DateTime),
    _build_required_column("due_date", Date),
    Index("referrals_by_student", "alias"),
    Index("referrals_by_entry", "entry_id", "office_key", unique=True),
    Index("referrals_by_office", "office_key", "status"),
    Index("referrals_by_status", "status", "due_date"),
)

referral_replies = _build_entity_table(
    "referral_replies",
    _build_required_column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE")),
    _build_required_column("status", Text),
    _build_required_column("text", Text),
    _build_foreign_key("referral_id", "referrals"),
    _build_required_column("is_read", Boolean),
    Index("referral_replies_by_student", "alias"),
    Index("referral_replies_by_referral", "referral_id"),
    Index("referral_replies_by_state", "is_read", "referral_id"),
)

# `identity` is [configured issuer, subject] of whoever first signed in with this address.
# `email_issued_at` is the `iat` (Unix seconds) of the ID token that last changed `email`.
accounts = _build_entity_table(
    "accounts",
    _build_required_column("email", Text, unique=True),
    _build_required_column("name", Text),
    _build_required_column("roles", JSON),
    Column("capacity", Integer),
    Column("identity", JSON(none_as_null=True)),
    Column("email_issued_at", Float),
)

# Sessions that were signed out before they expired. A digest of claims is no credential.
sign_outs = Table(
    "sign_outs",
    metadata,
    _build_required_column("session_digest", Text, primary_key=True),
    _build_required_column("expires_at", DateTime),
)

# `kind` is "advisor" for a value of the advisor column, "programme", "course" or "office".
assignments = Table(
    "assignments",
    metadata,
    _build_foreign_key("account_id", "accounts", primary_key=True),
    _build_required_column("kind", Text, primary_key=True),
    _build_required_column("key", Text, primary_key=True),
    _build_required_column("value", Text),
)

# Every saved version. The latest is the active one.
playbooks = _build_entity_table("playbooks", _build_required_column("playbook", JSON))

# Triggers reject updates and deletions. `detail` never names a student.
audit_log = _build_entity_table(
    "audit_log",
    _build_required_column("action", Text),
    _build_required_column("detail", Text),
    Column("alias", Text),
    Index("audit_log_by_actor", "created_by", "created_at"),
    Index("audit_log_by_student", "alias"),
)

# `alias` is set on a message to a student. `next_attempt_at` is also the end of a sender's lease, for which
# `attempt_count` is the fencing token. `message_id` is the local part of the Message-ID header, the same in each retry.
outbox = _build_entity_table(
    "outbox",
    _build_required_column("idempotency_key", Text, unique=True),
    _build_required_column("batch", Text),
    Column("alias", Text, ForeignKey("students.alias", ondelete="CASCADE")),
    _build_required_column("recipient", Text),
    _build_required_column("reply_to", Text),
    _build_required_column("subject", Text),
    _build_required_column("body", Text),
    _build_required_column("message_id", Text),
    _build_required_column("status", Text),
    _build_required_column("attempt_count", Integer),
    _build_required_column("error", Text),
    _build_required_column("next_attempt_at", DateTime),
    _build_required_column("expires_at", DateTime),
    Column("sent_at", DateTime),
    Index("outbox_by_status", "status", "next_attempt_at"),
    Index("outbox_by_batch", "batch"),
    Index("outbox_by_student", "alias"),
)

# The next run is the schedule's first time after `checked_at`: the start of the last finished run, or else when the
# task was first scheduled. The process that runs a task renews its lease.
scheduled_tasks = Table(
    "scheduled_tasks",
    metadata,
    _build_required_column("name", Text, primary_key=True),
    _build_required_column("checked_at", DateTime),
    Column("lease_token", Text),
    Column("lease_expires_at", DateTime),
)

# `connection_name` names an environment variable. The URL is never stored.
saved_sources = _build_entity_table(
    "saved_sources",
    _build_required_column("name", Text),
    _build_required_column("connection_name", Text),
    _build_required_column("query_text", Text),
)

# `time_of_day` is "HH:MM" in the server's time zone, or null without a schedule. `weekday` is null for every day.
refresh_plans = _build_entity_table(
    "refresh_plans",
    _build_required_column("list_name", Text),
    Column("model_id", Integer, ForeignKey("models.id", ondelete="SET NULL")),
    _build_required_column("cohort_source_id", Integer, ForeignKey("saved_sources.id")),
    _build_required_column("join_source_ids", JSON),
    _build_required_column("record_source_ids", JSON),
    Column("time_of_day", Text),
    Column("weekday", Integer),
    _build_required_column("scheduled_at", DateTime),
)

# `list_id` is not a foreign key: a run outlives its list. `findings` can quote cells.
refresh_runs = _build_entity_table(
    "refresh_runs",
    _build_foreign_key("plan_id", "refresh_plans"),
    _build_required_column("status", Text),
    _build_required_column("host", Text),
    _build_required_column("pid", Integer),
    _build_required_column("process_started", Float),
    _build_required_column("findings", JSON),
    Column("list_id", Integer),
    Column("resolution", Text),
    Column("resolved_by", Text),
    Index("refresh_runs_by_plan", "plan_id"),
    Index("refresh_runs_by_list", "list_id"),
)

# `comparison` is a `CandidateComparison`, and `error` a structured message, which can quote cells.
model_candidates = _build_entity_table(
    "model_candidates",
    _build_foreign_key("run_id", "refresh_runs"),
    _build_required_column("baseline_model_id", Integer),
    _build_required_column("outcome_count", Integer),
    _build_required_column("status", Text),
    Column("model_id", Integer, ForeignKey("models.id", ondelete="SET NULL")),
    Column("comparison", JSON(none_as_null=True)),
    Column("error", JSON(none_as_null=True)),
)
