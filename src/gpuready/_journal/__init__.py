"""Changes an existing environment by renames, and can always take the change back."""
