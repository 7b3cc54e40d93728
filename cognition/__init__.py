"""Decisions about text and memory, with no store or broker in them. docs/design.md gives the order of the packages."""
