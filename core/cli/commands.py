"""The commands that need no workspace. Scheduled jobs depend on the command and option names."""

import atexit
import gc
import inspect
import io
import sys
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..errors import InputError
from ..workflows.datasets.file_options import FileOptions
from . import spark_options as spark
from .layout_options import GradeDefinitions, parse_file_options, parse_layout_options

app = typer.Typer(
    help="Which students are at risk of leaving, why, and what to do. With no command, opens the dashboard.",
    add_completion=False,
    pretty_exceptions_enable=False,
)

_COHORT_HELP = "The cohort: CSV, TSV, xlsx or Parquet, or a folder of them."
CohortArgument = Annotated[Path, typer.Argument(help=_COHORT_HELP)]
ModelOption = Annotated[Path, typer.Option(help="A model file made by train.")]
AsOfOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="WHEN",
        help="A date (2026-10-15), a point (day:45, term:2, or a term code), or each. "
        "A rolling model defaults to the latest record.",
    ),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")]
HostOption = Annotated[str, typer.Option(help="A loopback address to listen on.")]
PortOption = Annotated[int, typer.Option(min=1, max=65535)]


def register_command(
    command_name: str, parse_options: Callable[..., FileOptions]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that registers a command, which receives the result of `parse_options` as `file_options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        shared_parameters = inspect.signature(parse_options).parameters
        command_parameters = [
            parameter for name, parameter in inspect.signature(command).parameters.items() if name != "file_options"
        ]

        def run_command(**arguments: Any) -> None:
            command(
                file_options=parse_options(**{name: arguments.pop(name) for name in shared_parameters}), **arguments
            )

        run_command.__dict__["__signature__"] = inspect.Signature([*command_parameters, *shared_parameters.values()])
        return app.command(command_name, help=command.__doc__)(run_command)

    return decorate


@app.callback(invoke_without_command=True)
def run_default_command(context: typer.Context, host: HostOption = "127.0.0.1", port: PortOption = 8501) -> None:
    if context.invoked_subcommand is None:
        run_serve(host, port)


@app.command("serve")
def run_serve(host: HostOption = "127.0.0.1", port: PortOption = 8501) -> None:
    """Open the dashboard."""
    from ..server.launch import serve_dashboard

    serve_dashboard(host, port)


@register_command("check", parse_layout_options)
def run_check(
    file_options: FileOptions,
    file: CohortArgument,
    save_layout: Annotated[Path | None, typer.Option(help="Write the layout as TOML, to correct and reuse.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how a file is read, and what would be left out of a model."""
    from ..dataset.layout.storage import serialize_layout
    from ..workflows.atomic_write import write_files
    from ..workflows.datasets.validation_summary import summarize_validation
    from . import printing

    if (count := len(file_options.checkpoints)) > 1:
        raise InputError(f"The check command accepts one --checkpoint; got {count}.")
    sources = file_options.read_sources(file)
    resolved = file_options.resolve_layouts(sources)[0]
    summary = summarize_validation(sources, resolved)
    if save_layout:
        content = serialize_layout(resolved.layout).encode()
        write_files({save_layout: content}, input_paths=file_options.list_input_paths(file))
    printing.print_check_summary(summary, as_json=as_json)
    if question := summary["question"]:
        raise InputError(question["message"])


@register_command("train", parse_layout_options)
def run_train(
    file_options: FileOptions,
    file: CohortArgument,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    recipe: Annotated[
        str, typer.Option(help="The method: default, hlr-stack, bilstm, course, deeps3vm or classic-stack.")
    ] = "default",
    search: Annotated[bool, typer.Option("--search", help="Search the recipe's settings within the folds.")] = False,
    learner: Annotated[
        list[str] | None, typer.Option(help="Add gradient-boosting, random-forest, adaboost or deep-xgboost.")
    ] = None,
    smote: Annotated[bool, typer.Option("--smote", help="Balance the classes within each fold.")] = False,
    within_intake: Annotated[
        bool, typer.Option("--within-intake", help="Use each number's percentile in the student's own intake.")
    ] = False,
    published_sizes: Annotated[
        bool, typer.Option("--published-sizes", help="Make bilstm as wide as in its paper, which is far slower.")
    ] = False,
    test_share: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of students to hold out, from 0.1 to 0.5.")
    ] = None,
    studies: Annotated[
        bool, typer.Option("--studies", help="Add RFE, ablations and a backtest, which take longer.")
    ] = False,
    seed: SeedOption = 0,
    as_json: JsonFlag = False,
) -> None:
    """Train a model, measure it on held-out students, and save it."""
    start_time = time.perf_counter()
    from ..model_file.archive import serialize_model
    from ..modeling.training.recipes import get_recipe
    from ..workflows.atomic_write import validate_output_path, write_files
    from ..workflows.training.pipeline import train_model
    from . import printing

    training_recipe = get_recipe(
        recipe,
        more_learners=learner or (),
        smote=smote,
        search=search,
        within_intake=within_intake,
        published_sizes=published_sizes,
        test_share=test_share,
    )
    input_paths = file_options.list_input_paths(file)
    validate_output_path(out, input_paths=input_paths)
    sources = file_options.read_sources(file)
    series = file_options.resolve_layouts(sources)
    models, warnings = {}, {}
    with printing.show_progress() as progress:
        for resolved in series:
            checkpoint_suffix = str(resolved.layout.checkpoint).replace(":", "")
            path = out if len(series) == 1 else out.with_stem(f"{out.stem}-{checkpoint_suffix}")
            result = train_model(sources, resolved.layout, training_recipe, seed, progress, include_analyses=studies)
            models[path], warnings[path] = result.model, [*resolved.notes, *result.warnings]
    write_files({path: serialize_model(model) for path, model in models.items()}, input_paths=input_paths)
    cards = {path: model.card for path, model in models.items()}
    printing.print_training_summary(cards, warnings, time.perf_counter() - start_time, as_json=as_json)


@register_command("score", parse_file_options)
def run_score(
    file_options: FileOptions,
    model: ModelOption,
    # A str, because Path would turn hdfs:// into hdfs:/. A Spark data source may need neither `file` nor `out`.
    file: Annotated[str | None, typer.Argument(help=_COHORT_HELP)] = None,
    out: Annotated[str | None, typer.Option(metavar="PATH", help="Where to write: .csv, .xlsx or .parquet.")] = None,
    playbook: Annotated[Path | None, typer.Option(help="Your own actions, offices and bands, as TOML.")] = None,
    as_of: AsOfOption = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="input-shift: score though important inputs are unlike past students'."),
    ] = None,
    grade: GradeDefinitions = None,
    engine: Annotated[Literal["local", "spark"], typer.Option(help="Spark spreads the work over a cluster.")] = "local",
    master: spark.Master = None,
    input_format: spark.InputFormat = None,
    input_option: spark.SourceOptions = None,
    output_format: spark.OutputFormat = None,
    output_option: spark.SourceOptions = None,
    append: spark.Append = False,
) -> None:
    """Give each student a risk, a band, reasons and actions."""
    from ..dataset.as_of import AsOf
    from ..ingestion.readers.dispatch import InputFile
    from ..model_file.archive import read_model
    from ..outreach.playbook import get_default_playbook, read_playbook
    from ..reports.exports.writers import export_table, validate_export_format
    from ..workflows.atomic_write import validate_output_path, write_files
    from ..workflows.scoring.pipeline import score_to_table
    from ..workflows.scoring.value_rules import define_grades
    from . import printing

    parsed_as_of = AsOf.parse(as_of or (), date.today())
    source = spark.parse_location("input", file, input_format, input_option)
    target = spark.parse_location("output", out, output_format, output_option, append)
    if isinstance(target, Path):
        validate_export_format(target.suffix)
        validate_output_path(target, input_paths=file_options.list_input_paths(Path(file) if file else None, model))
    loaded_playbook = read_playbook(InputFile.from_path(playbook)) if playbook else get_default_playbook()
    loaded_model = define_grades(read_model(InputFile.from_path(model)), grade or ())
    if engine == "spark":
        from ..workflows.scoring.spark.pipeline import score_on_spark

        result = score_on_spark(
            file_options, source, target, loaded_model, loaded_playbook, master, parsed_as_of, accept or ()
        )
        printing.print_scoring_summary(result.summary, out or target.name, result.executor_count)
        return
    if master or not isinstance(source, Path) or not isinstance(target, Path):
        raise InputError("--master, --input-format and --output-format require Spark. Add --engine spark.")
    table, summary = score_to_table(
        file_options.read_sources(source), loaded_model, loaded_playbook, parsed_as_of, accept or ()
    )
    write_files({target: export_table(table, target.suffix)})
    printing.print_scoring_summary(summary, target)


@app.command("report")
def run_report(
    model: ModelOption,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    brief: Annotated[bool, typer.Option("--brief", help="Write the two-page leadership brief instead.")] = False,
) -> None:
    """Write a model's card, as one HTML file that holds no student's data."""
    from ..ingestion.readers.dispatch import InputFile
    from ..model_file.archive import read_model
    from ..reports.html.model_reports import render_report
    from ..workflows.atomic_write import write_files

    card = read_model(InputFile.from_path(model)).card
    write_files({out: render_report("brief" if brief else "card", card, model.stem)}, input_paths=[model])
    print(f"Saved {out}.")


@app.command("demo")
def run_demo(
    out: Annotated[Path, typer.Option(help="The folder for past.csv, current.csv and records.csv.")],
    students: Annotated[int, typer.Option(help="How many, past and current together.")] = 6000,
    seed: SeedOption = 0,
) -> None:
    """Write the files of a simulated university."""
    from ..dataset.simulation import simulate_university
    from ..workflows.atomic_write import write_demo_files

    write_demo_files(out, simulate_university(students, seed).to_csv_files())
    print(f"Wrote past.csv, current.csv and records.csv to {out}. Every student in them is simulated.")


def main() -> None:
    # Garbage collection during imports and at exit takes a tenth of a short run and frees nothing.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Redirected output on Windows uses a code page, which lacks characters of many headers and file names.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="staycourse")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
