"""Reads back what `install` has an environment do before an import."""

import ast
import os

from gpuready._installed.site import Site


def import_hook(framework: str, site: Site) -> tuple[list[str], dict[str, str]]:
    """The libraries and variables of the hook that `install` writes, if there is one."""
    folder = site.python.site_packages
    line = site.watched.text(os.path.join(folder, f"gpuready-{framework}.pth")) or ""
    try:
        _, libraries, variables = ast.literal_eval(line.partition(".watch")[2])
        return (
            [os.path.normpath(os.path.join(folder, library)) for library in libraries],
            {str(name): value.replace("{here}", folder) for name, value in variables.items()},
        )
    except (SyntaxError, ValueError, TypeError, AttributeError):
        return [], {}
