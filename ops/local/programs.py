"""Finds server programs. One on PATH is used if it is recent enough. Otherwise it is downloaded once into the cache."""

import asyncio
import os
import re
import shutil
import ssl
import subprocess
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from ...schemas.errors import SetupError, one_line
from ..console import console

KAFKA_VERSION = "4.4.0"


class Program(NamedTuple):
    command: str
    packages: tuple[str, ...]  # on conda-forge
    megabytes: int
    version_flag: str
    version_pattern: str  # its first group captures the major version
    oldest: int


MONGOD = Program("mongod", ("mongodb 8.*",), 135, "--version", r"db version v(\d+)", 7)
REDIS = Program("redis-server", ("redis-server 8.*",), 25, "--version", r"v=(\d+)", 6)
JAVA = Program("java", ("openjdk 21.*",), 240, "-version", r'version "(\d+)', 17)
MAVEN = Program("mvn", ("maven 3.9.*", "openjdk 21.*"), 10, "--version", r"Apache Maven (\d+)", 3)
SEAWEED = Program("weed", ("seaweedfs 4.*",), 77, "version", r"version \S+ (\d+)", 4)

_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>memstream</groupId><artifactId>local-kafka</artifactId><version>1</version><dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version></dependency>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>{KAFKA_VERSION}</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
</dependencies></project>"""
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


class DownloadError(SetupError):
    pass


def cache_dir() -> Path:
    return user_cache_path("memstream", ensure_exists=True)


def find(program: Program) -> Path:
    if (on_path := shutil.which(program.command)) and _is_fit(on_path, program):
        return Path(on_path)
    name = program.packages[0].strip(".*").replace(" ", "-")
    return cached(name, lambda prefix: _install(program, prefix)) / "bin" / program.command


def kafka_classpath() -> str:
    return str(cached(f"kafka-{KAFKA_VERSION}", _fetch_kafka) / "libs" / "*")


def _is_fit(path: str, program: Program) -> bool:
    try:
        result = subprocess.run([path, program.version_flag], capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    version = re.search(program.version_pattern, result.stdout + result.stderr)
    return version is not None and int(version[1]) >= program.oldest


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the cache folder `name`, calling `fill` first unless an earlier call has finished filling it."""
    folder = cache_dir() / name
    with FileLock(cache_dir() / f"{name}.lock"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / ".complete").touch()
    return folder


async def install_packages(packages: Sequence[str], prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=cache_dir() / "packages", show_progress=console.is_terminal)


def _install(program: Program, prefix: Path) -> None:
    console.print(f"Downloading {program.command} from conda-forge (about {program.megabytes} MB, once)")
    try:
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            thread.submit(asyncio.run, install_packages(program.packages, prefix)).result()
    except Exception as error:  # rattler's errors share no base class
        raise DownloadError(
            f"cannot download {program.command} ({one_line(error)}): check the network, or put it on PATH"
        ) from error


def _fetch_kafka(folder: Path) -> None:
    java_home, maven = find(JAVA).resolve().parent.parent, find(MAVEN)
    (folder / "pom.xml").write_text(_POM)
    environment = dict(os.environ)
    if (java_home / "release").exists():  # a version manager's shim has no such file, and finds its own JDK
        environment["JAVA_HOME"] = str(java_home)
    if _write_truststore(folder / "trust.p12"):
        trust = "-Djavax.net.ssl.trustStore=trust.p12 -Djavax.net.ssl.trustStorePassword=public"
        environment["MAVEN_OPTS"] = f"{trust} {environment.get('MAVEN_OPTS', '')}"
    command = [
        maven,
        "-B",
        "-Dmaven.repo.local=repository",
        _COPY_JARS,
        "-DoutputDirectory=libs",
        "-DincludeScope=runtime",
    ]

    title = f"Downloading Apache Kafka {KAFKA_VERSION} with Maven (about 80 MB, once)"
    console.print(title)
    errors, files = [], 0
    with (
        console.status(title) as status,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process,
    ):
        for line in process.stdout or ():
            if "Downloaded from" in line:
                files += 1
                status.update(f"{files} files")
            elif "ERROR" in line:
                errors.append(line.strip())
    if process.returncode:
        cause = errors[0][:300] if errors else f"Maven ended with status {process.returncode}"
        raise DownloadError(f"cannot download Kafka ({cause}): check the network and Maven's settings.xml")
    shutil.rmtree(folder / "repository")


def _write_truststore(path: Path) -> bool:
    """Write this machine's certificate authorities, such as a company proxy's, since a downloaded JDK lacks them."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

    with warnings.catch_warnings(action="ignore"):  # the serial numbers of some old root certificates cause warnings
        roots = [
            pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(der), b"%d" % index)
            for index, der in enumerate(ssl.create_default_context().get_ca_certs(binary_form=True))
        ]
        if roots:
            path.write_bytes(pkcs12.serialize_java_truststore(roots, BestAvailableEncryption(b"public")))
    return bool(roots)
