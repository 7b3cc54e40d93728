"""Decides whether a later statement repeats an earlier one, replaces it or stands beside it."""
