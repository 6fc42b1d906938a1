"""`score --engine spark` on two executor processes, against the local engine. One cluster serves every test."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from factories import get_simulated_dataset, make_cohort_frame, train_test_model
from rolling_factories import cut_term_export, train_term_model
from source_databases import begin_transaction

from core.errors import InputError
from core.ingestion.readers.directory import read_directory
from core.ingestion.readers.dispatch import ReadOptions
from core.model_file.archive import serialize_model
from core.modeling.training.recipes import get_recipe
from core.outreach.playbook import get_default_playbook
from core.scoring.band_rule import BandRule
from core.workflows.scoring.spark.data_sources import DataSource
from core.workflows.scoring.spark.session import open_spark_session

pytestmark = [
    # PySpark leaves its result sockets for the garbage collector to close.
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"),
    pytest.mark.usefixtures("cluster"),
]
# Both executors register before the first task, and locality waits are disabled.
SPARK_DEFAULTS = """
spark.cores.max 2
spark.scheduler.minRegisteredResourcesRatio 1
spark.scheduler.maxRegisteredResourcesWaitingTime 120s
spark.locality.wait 0
spark.default.parallelism 3
spark.executor.extraJavaOptions -XX:TieredStopAtLevel=1
spark.driver.extraJavaOptions -XX:TieredStopAtLevel=1
"""


@pytest.fixture(scope="module")
def cluster(pyspark, tmp_path_factory):
    directory = tmp_path_factory.mktemp("spark")
    (directory / "spark-defaults.conf").write_text(SPARK_DEFAULTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_CONF_DIR", str(directory))
        with open_spark_session("local-cluster[2,1,1024]") as spark:
            yield spark


def make_enrolment_frame(row_count, seed):
    """Some students withdraw before day 30, and one faculty is named `None`."""
    frame = make_cohort_frame(row_count, seed=seed)
    frame["faculty"] = frame["faculty"].replace("Arts", "None")
    frame["fees_overdue"] = np.where(frame["fees"] == "Overdue", 1500, np.arange(row_count) % 7 * 100)
    frame["start_date"] = "2024-09-01"
    frame["left_on"] = np.where((np.arange(row_count) % 40 == 5) & (frame["outcome"] == "Left"), "2024-09-10", "")
    return frame


def save_model(training, path):
    path.write_bytes(serialize_model(training.model))
    return path


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    training = train_test_model(
        make_enrolment_frame(600, 0), at_risk=["Left"], checkpoint="day:30", left_on="left_on", start=["start_date"]
    )
    return save_model(training, tmp_path_factory.mktemp("model") / "m.staycourse")


@pytest.fixture
def run_both_engines(cli, tmp_path):
    """Return a function that runs both engines and returns their output paths and Spark's result."""

    def run(source, suffix, *options):
        local, spark = tmp_path / f"local{suffix}", tmp_path / f"spark{suffix}"
        local_result = cli("score", source, "--out", local, *options)
        spark_result = cli("score", source, "--out", spark, *options, "--engine", "spark")
        assert (local_result.exit_code, spark_result.exit_code) == (0, 0), local_result.stderr + spark_result.stderr
        assert local_result.stdout.split(": ")[1].split(".")[0] in spark_result.stdout
        return local, spark, spark_result

    return run


def test_session_binds_to_loopback_and_respects_spark_defaults(cluster):
    context = cluster.sparkContext
    assert (context.uiWebUrl, context.getConf().get("spark.driver.bindAddress")) == (None, "127.0.0.1")
    assert context.defaultParallelism == 3


def test_query_file_matches_local_engine(run_both_engines, model_path, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path / 'sis.db'}"
    monkeypatch.setenv("STAYCOURSE_CONNECTION_SIS", url)
    with begin_transaction(url) as connection:
        make_enrolment_frame(100, 1).drop(columns="outcome").to_sql("students", connection, index=False)
    (tmp_path / "students.sql").write_text("-- connection: sis\nSELECT * FROM students")
    local, spark, _ = run_both_engines(tmp_path / "students.sql", ".csv", "--model", model_path)
    assert spark.read_bytes() == local.read_bytes()


def test_irregular_directory_matches_local_engine(run_both_engines, model_path, tmp_path, monkeypatch):
    monkeypatch.setattr("core.workflows.scoring.spark.batch_scoring.SAMPLE_ROWS", 250)
    frame = make_enrolment_frame(300, 1).drop(columns="outcome").astype({"fees_overdue": str})
    frame.loc[[0, 1, 2, 3, 4, 298, 299], "student_id"] = ["007", "7", "=1+1", "twice", "", "TWICE", "Zoë"]
    # The last batch in isolation would parse each of these differently, or reject it.
    frame.loc[200:, "fees"] = frame.loc[200:, "fees"].str.upper()
    frame.loc[200:, "work_hours"] = np.nan
    frame.loc[[10, 250, 251], "fees_overdue"] = ["1,234.50", "1,500", "abc"]
    frame.loc[20, "faculty"] = "NA"
    frame.loc[[30, 290], "start_date"] = str(date.today())
    (directory := tmp_path / "export").mkdir()
    parts = {"a": frame[:130], "b": frame[:0], "c": frame[130:131], "d": frame[131:].iloc[:, ::-1]}
    for name, part in parts.items():
        part.to_csv(directory / f"{name}.csv", sep=";", decimal=",", index=False)
    (directory / "_SUCCESS").write_text("done")
    top_30 = get_default_playbook().copy_with(rule=BandRule(by="count", high=30, medium=50))
    (tmp_path / "playbook.toml").write_bytes(top_30.to_toml())

    local, spark, result = run_both_engines(
        directory, ".csv", "--model", model_path, "--playbook", tmp_path / "playbook.toml"
    )

    assert spark.read_bytes() == local.read_bytes()
    assert "on 2 Spark executors: 30 High, 50 Medium" in result.stdout
    assert "2 rows share their id" in result.stderr and "Students held back: 2." in result.stderr
    table = pd.read_csv(spark, dtype=str, keep_default_na=False)
    assert table["student_id"][:3].tolist() == ["007", "7", "'=1+1"]
    assert table["notes"].str.contains("more than one row").sum() == 2
    assert table["notes"].str.contains("already left").sum() == (frame["left_on"] != "").sum() > 0
    assert "Fees: Overdue" in "".join(table["reasons"][200:])


def test_data_source_rows_are_numbered_globally(cli, model_path, tmp_path):
    frame = make_enrolment_frame(90, 2).drop(columns=["outcome", "student_id"])
    frame.to_parquet(tmp_path / "in.parquet")
    assert (
        cli("score", tmp_path / "in.parquet", "--model", model_path, "--out", tmp_path / "local.parquet").exit_code == 0
    )
    input_options = ("--input-format", "parquet", "--input-option", f"path={tmp_path / 'in.parquet'}")
    output_options = ("--output-format", "parquet", "--output-option", "compression=gzip", "--out", tmp_path / "scores")

    result = cli("score", "--model", model_path, "--engine", "spark", *input_options, *output_options)

    assert result.exit_code == 0, result.stderr
    assert len(list((tmp_path / "scores").glob("*.gz.parquet"))) == 3
    table = pd.read_parquet(tmp_path / "scores")
    pd.testing.assert_frame_equal(table, pd.read_parquet(tmp_path / "local.parquet"), check_exact=True)
    assert table["student_id"].tolist() == [str(row) for row in range(1, 91)]


def test_joins_records_and_percentiles_match_local_engine(run_both_engines, tmp_path):
    def split_finance_columns(frame):
        return frame.drop(columns=["fees_overdue", "scholarship"]), frame[["student_id", "fees_overdue", "scholarship"]]

    (past, finance), records = split_finance_columns(get_simulated_dataset().past), get_simulated_dataset().records
    recipe = get_recipe(within_intake=True)
    training = train_test_model(past, joins=[finance], records=[records], recipe=recipe, checkpoint="term:1")
    current, finance = split_finance_columns(get_simulated_dataset().current)
    for name, frame in {"current": current, "finance": finance[5:], "records": records}.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    table_options = ("--join", tmp_path / "finance.csv", "--records", tmp_path / "records.csv")

    local, spark, result = run_both_engines(
        tmp_path / "current.csv", ".parquet", "--model", save_model(training, tmp_path / "m"), *table_options
    )

    pd.testing.assert_frame_equal(pd.read_parquet(spark), pd.read_parquet(local), check_exact=True)
    assert "5 of 300 students have nothing in finance.csv" in result.stderr


@pytest.mark.parametrize(
    ("defect", "expected_message"), [("scale", "'gpa' is on another scale"), ("ragged", "more cells")]
)
def test_input_error_matches_local_engine_and_writes_nothing(cli, model_path, tmp_path, defect, expected_message):
    frame = make_enrolment_frame(24, 3)
    # No single batch of 8 has enough students to fail validation.
    frame["gpa"] *= 25 if defect == "scale" else 1
    (tmp_path / "in.csv").write_text(frame.to_csv(index=False) + ("x," * 30 if defect == "ragged" else ""))
    command = ("score", tmp_path / "in.csv", "--model", model_path, "--out", tmp_path / "out.csv")

    result = cli(*command, "--engine", "spark")

    assert (result.exit_code, result.stderr) == (2, cli(*command).stderr)
    assert expected_message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_rolling_model_matches_local_engine(run_both_engines, tmp_path):
    for name, frame in zip(("students", "degrees", "terms"), cut_term_export("Fall 2021"), strict=False):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "rolling.staycourse").write_bytes(serialize_model(train_term_model()))
    options = ("--join", tmp_path / "degrees.csv", "--records", tmp_path / "terms.csv", "--as-of", "2021-06-01")
    local, spark, result = run_both_engines(
        tmp_path / "students.csv", ".csv", *options, "--model", tmp_path / "rolling.staycourse"
    )
    assert local.read_bytes() == spark.read_bytes()
    assert pd.read_csv(spark)["checkpoint"].nunique() > 1
    assert pd.read_csv(spark)["alerts"].str.startswith("GPA fell").sum() > 1
    assert "as of Spring 2021" in result.stdout


def test_missing_connector_is_reported(cli, model_path, tmp_path):
    result = cli(
        "score", "--model", model_path, "--out", tmp_path / "a.csv", "--engine", "spark", "--input-format", "nosuch"
    )
    assert result.exit_code == 2
    assert "nosuch" in result.stderr.splitlines()[-1]


def get_cell_values(table):
    return {name: column.astype(object).fillna("").tolist() for name, column in table.frame.items()}


@pytest.fixture
def read_data_source(cluster):
    """Return a function that reads a data source's cell values."""
    from core.workflows.scoring.spark.batches import read_batches

    def read(format, path, encoding=None, **options):
        with open_spark_session() as spark:
            batches = read_batches(spark, DataSource(format, str(path), options), ReadOptions(encoding=encoding))
        return get_cell_values(batches.metadata.build_table(batches.tables.values().collect()))

    return read


def test_parquet_source_matches_local_reader(read_data_source, tmp_path):
    columns = {name: [index, None] for index, name in enumerate(["a.b", "c`d", " x\n y"])}
    columns["id"] = [2**60 + 1, 2]
    columns["fees"] = [Decimal("1.500"), None]
    columns["left_on"] = [date(2024, 9, 1), None]
    (tmp_path / "course=007").mkdir()
    pq.write_table(pa.table(columns), tmp_path / "course=007" / "a.parquet")
    assert read_data_source("parquet", tmp_path) == get_cell_values(read_directory(tmp_path, ReadOptions()))


def test_parquet_source_merges_schemas(read_data_source, tmp_path):
    for name in "xy":
        pq.write_table(pa.table({"id": [name], name: [1]}), tmp_path / f"{name}.parquet")
    assert set(read_data_source("parquet", tmp_path)) == {"id", "x", "y"}


def test_csv_source_matches_local_reader(read_data_source, tmp_path):
    text = 'id,note,n.b.\na,"say ""hi"", Zoë",1\nb,"c:\\",2\nc,"two\nlines",3\n'
    (tmp_path / "a.csv").write_text(text, "cp1252")
    local = read_directory(tmp_path, ReadOptions(encoding="cp1252"))
    assert read_data_source("csv", tmp_path, "cp1252", header="true") == get_cell_values(local)


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        (["id,x,y\na,1,2\n", "id,y,x\nb,2,1\n"], "differ in their headers"),
        (["id,x\na,1\n", "ID,X\nb,Smith, Jo\n"], "more or fewer cells"),
        (["id,x\na,Zoë\n"], "--encoding"),
    ],
)
def test_csv_source_rejects_malformed_files(read_data_source, tmp_path, files, expected_message):
    for number, text in enumerate(files):
        (tmp_path / f"{number}.csv").write_text(text, "cp1252")
    with pytest.raises(InputError, match=expected_message):
        read_data_source("csv", tmp_path, header="true")


def test_csv_output_doubles_quotes_and_escapes_formulas(cluster, tmp_path):
    from core.workflows.scoring.spark.writers import write_data_source

    tables = cluster.sparkContext.parallelize([pd.DataFrame({"id": ["=1"], "reasons": ['Said "no",=2']})], 1)
    with open_spark_session() as spark:
        write_data_source(spark, tables, DataSource("com.databricks.spark.csv", str(tmp_path / "out")))
    assert next(tmp_path.glob("out/*.csv")).read_text() == '\'=1,"Said ""no"",=2"\n'


@pytest.mark.parametrize("input_argument", ["--input-option=path={}/in.csv", "file://{}/in.csv", "{}/i*.csv"])
def test_data_source_input_is_not_overwritten(cli, model_path, tmp_path, input_argument):
    make_enrolment_frame(24, 3).to_csv(path := tmp_path / "in.csv", index=False)
    original_bytes = path.read_bytes()
    input_options = (input_argument.format(tmp_path), "--input-format", "csv", "--input-option", "header=true")

    result = cli("score", *input_options, "--model", model_path, "--out", path, "--engine", "spark")

    assert "is one of the input files" in result.stderr
    assert path.read_bytes() == original_bytes


def test_existing_output_path_is_reported(cluster, tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path} exists, and is never replaced"), open_spark_session() as spark:
        spark.range(1).write.parquet(str(tmp_path))


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("import absent_module", r"^Spark's executors cannot run StayCourse \(No module named 'absent_module'"),
        ("raise InputError('Row 3: no id.')", r"^Row 3: no id\.$"),
        ("raise ValueError('MALFORMED_CSV_RECORD')", "^Spark could not finish: ValueError: MALFORMED_CSV_RECORD$"),
    ],
)
def test_executor_exception_is_described_by_its_class(cluster, statement, expected):
    with pytest.raises(InputError, match=expected), open_spark_session() as spark:
        spark.sparkContext.parallelize([0], 1).foreach(lambda _: exec(statement, {"InputError": InputError}))


def test_missing_executor_python_is_reported(cluster, monkeypatch):
    monkeypatch.setattr(cluster.sparkContext, "pythonExec", "/absent/python")
    with pytest.raises(InputError, match=r"cannot run StayCourse.*/absent/python"), open_spark_session() as spark:
        spark.sparkContext.parallelize([0], 1).map(str).collect()


def test_url_credentials_are_redacted(cli, model_path, tmp_path):
    input_options = (f"file://me:hunter2@localhost{tmp_path}/in", "--input-format", "parquet")
    result = cli("score", *input_options, "--model", model_path, "--out", tmp_path / "a.csv", "--engine", "spark")
    assert result.exit_code == 2
    assert "hunter2" not in result.stderr
    assert "hunter2" not in DataSource("csv", "abfs://store/in?sv=1&sig=hunter2").name
