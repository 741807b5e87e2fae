"""Finds the lines that set a variable, in the files that shells read."""

from gpuready._model.snapshot import Python


def where_set(variable: str, value: str | None, python: Python) -> tuple[str, ...]:
    return ()
