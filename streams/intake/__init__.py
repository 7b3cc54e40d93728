"""The stage that reads producers' events."""
