"""Decides how chains and memories are created, change and fade."""
