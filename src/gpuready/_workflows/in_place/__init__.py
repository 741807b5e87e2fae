"""Changes an existing environment, for `install` and `fix`."""
