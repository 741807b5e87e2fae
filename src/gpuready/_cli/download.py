"""`gpuready download`"""

from typing import Any

import click

from gpuready._cli import options


@click.command()
@click.option("--output", "-o", metavar="DIR", required=True, help="The folder to fill.")
@options.planning
@click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")
@options.as_json
def download(as_json: bool, output: str, yes: bool, **given: Any) -> int:
    """Save a plan's packages, for a machine with no network.

    SPECs are as for plan. Describe that machine with --from, or with --gpu and --driver; then
    run `gpuready install --offline DIR` on it.
    """
    from gpuready._cli.outcome import conclude
    from gpuready._render.download import show_download
    from gpuready._render.terminal_reporter import TerminalReporter
    from gpuready._workflows import download as workflow
    from gpuready._workflows.options import Options

    reporter = TerminalReporter(plan_to_stdout=not as_json)

    def so_far() -> dict[str, object]:
        builds = reporter.last_plan.builds if reporter.last_plan else ()
        return {"folder": None, "builds": builds, "files": []}

    return conclude(
        lambda: workflow.download(Options(**given), output, reporter, yes=yes),
        as_json=as_json,
        render=lambda result: show_download(result, reporter.shown),
        on_error=so_far,
    )
