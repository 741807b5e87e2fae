"""The entry point. Commands import their workflow when they run, which keeps --help quick."""

import atexit
import gc
import sys

import click

from gpuready._cli.catalog import catalog
from gpuready._cli.export import export
from gpuready._cli.inspect import inspect
from gpuready._cli.install import install
from gpuready._cli.plan import plan
from gpuready._cli.probe import probe
from gpuready._cli.verify import verify


@click.group(
    commands=[install, plan, probe, verify, inspect, export, catalog],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with: gpuready install paddle",
)
@click.version_option(package_name="gpuready", message="%(prog)s %(version)s")
@click.pass_context
def gpuready(context: click.Context) -> None:
    """Take this machine to a verified deep-learning environment."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main() -> None:
    # A command makes little garbage, and searching for it costs a tenth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        sys.exit(gpuready.main(prog_name="gpuready", standalone_mode=False))
    except click.ClickException as error:
        from gpuready._cli.outcome import report_usage

        sys.exit(report_usage(error, as_json="--json" in sys.argv))
    except click.Abort:
        sys.exit(3)
