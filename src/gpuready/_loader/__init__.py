"""The dynamic loader's search, worked out without loading anything."""
