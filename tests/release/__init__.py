"""Tests that hold the present code to what a release offered and stored.

Each release leaves two files here, named after its version, which are never edited afterwards. To pin a new release,
check it out and run these two commands from the root of the repository:

    PYTHONPATH=tests .venv/bin/python -m release.surface
    PYTHONPATH=tests .venv/bin/python -m release.make_sample

The tests must also pass on the release itself, so they use only commands, HTTP, Kafka, the stores and a few modules.
"""
