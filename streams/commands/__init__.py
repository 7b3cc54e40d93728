"""The stage that reads producers' commands."""
