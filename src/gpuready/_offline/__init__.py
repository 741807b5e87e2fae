"""The folder that carries a plan's packages to a machine with no network."""
