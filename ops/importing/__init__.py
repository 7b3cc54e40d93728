"""Turning people's files into events. To support another format, add a reader to `formats.py`."""
