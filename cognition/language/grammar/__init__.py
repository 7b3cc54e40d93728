"""Enough English grammar to read plain statements of fact."""
