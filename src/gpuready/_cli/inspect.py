"""`gpuready inspect`"""

import click

from gpuready._cli import options


@click.command()
@click.argument("target")
@options.python_or_env
@options.as_json
def inspect(target: str, python: str | None, as_json: bool) -> int:
    """Show which GPUs and drivers a wheel, library or package runs on.

    TARGET is a wheel, a library, a folder, or the name of an installed package. Nothing in it is
    imported or run.
    """
    from gpuready._cli.outcome import conclude
    from gpuready._render.inspect import show_inspection
    from gpuready._workflows import inspect as workflow

    return conclude(
        lambda: workflow.inspect(target, python), as_json=as_json, render=show_inspection
    )
