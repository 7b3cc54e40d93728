"""Programs that only the tests need, from PATH or downloaded once."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from memstream.ops.local import programs
from memstream.ops.local.programs import Program

COMPOSE = Program("docker-compose", ("docker-compose 5.*",), 10, "version", r"version v?(\d+)", 2)
MONGODUMP = Program("mongodump", ("mongo-tools 100.*",), 32, "--version", r"version: (\d+)", 100)
MONGORESTORE = MONGODUMP._replace(command="mongorestore")


def run(*command, **options):
    """What it printed, once it has succeeded."""
    arguments = [str(programs.find(part) if isinstance(part, Program) else part) for part in command]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def kafka_tool(name, *arguments):
    return run(programs.JAVA, "-XX:TieredStopAtLevel=1", "-cp", programs.kafka_classpath(), name, *arguments)


def promtool(*arguments, **options):
    program = shutil.which("promtool") or _from_debian("promtool", "prometheus") / "usr" / "bin" / "promtool"
    return run(program, *arguments, **options)


def chromium():
    """Its path, and the environment that it needs."""
    builds = ["chromium-headless-shell", "chromium"]  # the first opens a page with half the work
    if found := next(filter(None, map(shutil.which, [*builds, "chromium-browser", "google-chrome"])), None):
        return found, dict(os.environ)
    root = _from_debian(*builds, with_libraries=True)
    libraries = {str(library.parent) for library in (root / "usr" / "lib").glob("*-linux-gnu/**/*.so*")}
    program = next(filter(Path.exists, (root / "usr" / "lib" / "chromium" / build for build in builds)))
    return program, os.environ | {"LD_LIBRARY_PATH": ":".join(libraries)}


def _from_debian(*names, with_libraries=False):
    """For what conda-forge lacks. The first of these packages that exists is unpacked into the cache, with no root."""
    if not (shutil.which("apt-get") and "ID=debian" in Path("/etc/os-release").read_text()):
        pytest.skip(f"needs {names[0]} on PATH")

    def unpack(folder):
        state = folder / "apt"
        (state / "archives" / "partial").mkdir(parents=True)
        own = ["-o", f"Dir::State::Lists={state}", "-o", f"Dir::Cache={state}", "-o", "Debug::NoLocking=1"]
        own += ["-o", "Dir::Cache::Archives=archives"]
        run("apt-get", *own, "update")
        name = next(name for name in names if run("apt-cache", *own, "search", "--names-only", f"^{name}$"))
        fetch = ["install", "--download-only", "--no-install-recommends", "--yes"] if with_libraries else ["download"]
        run("apt-get", *own, *fetch, name, cwd=state / "archives")
        for package in state.glob("archives/*.deb"):
            run("dpkg-deb", "--extract", package, folder)
        shutil.rmtree(state)

    return programs.cached(f"debian-{names[0]}", unpack)
