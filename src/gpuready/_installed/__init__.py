"""An environment's packages and builds, read from their files without importing them."""
