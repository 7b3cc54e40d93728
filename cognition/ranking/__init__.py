"""Decides how well a text answers a query."""
