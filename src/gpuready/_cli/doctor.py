"""`gpuready doctor`"""

from typing import Any

import click

from gpuready._cli import options


@click.command()
@options.python_or_env
@options.machine
@click.option("--compiling", is_flag=True, help="Count faults of nvcc and its compiler as errors.")
@click.option("--verbose", "-v", is_flag=True, help="Show every note, and each library's file.")
@click.option(
    "--format",
    type=click.Choice(["text", "markdown"], case_sensitive=False),
    default="text",
    help="markdown is a redacted report for a bug tracker.",
)
@click.option("--rules", is_flag=True, help="List what is checked.")
@options.as_json
def doctor(as_json: bool, format: str, verbose: bool, rules: bool, **given: Any) -> int:
    """Say what is broken, why, and how to mend it.

    It reads the binaries and imports no framework. Plain `gpuready` does the same.
    """
    from gpuready._cli.outcome import conclude
    from gpuready._model.diagnosis import Diagnosis
    from gpuready._render.doctor import show_diagnosis, show_rules
    from gpuready._workflows import doctor as workflow

    markdown = format == "markdown"
    if markdown and as_json:
        raise click.UsageError("--json and --format markdown contradict each other")
    if rules:
        from gpuready._doctor.diagnose import listed_rules

        return conclude(listed_rules, as_json=as_json, render=show_rules)

    def show(diagnosis: Diagnosis) -> None:
        if markdown:
            from gpuready._render.doctor_markdown import show_markdown

            show_markdown(diagnosis)
        else:
            show_diagnosis(diagnosis, verbose=verbose)

    return conclude(
        lambda: workflow.doctor(redacted=markdown, **given), as_json=as_json, render=show
    )
