"""The blob sink, which is the stage that owns the archive."""
