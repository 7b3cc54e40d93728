"""Decides what a segment says: its title, summary, statements and quality."""
