"""Decides where a segment ends."""
