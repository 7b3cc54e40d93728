"""Measures Hindsight with no LLM on the same input. Its server and its PostgreSQL listen on loopback."""

import os
import pwd
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from ...schemas.errors import SetupError
from ..local.processes import LOOPBACK, Supervisor, free_port, is_listening
from .figures import PeerFigures
from .peers import MODEL, Peer, install_packages, peer_environment
from .workload import Workload

_VERSION = "1.1.0"
_HINDSIGHT = Peer("Hindsight", _VERSION, from_conda=["pytorch-cpu >=2.11"], from_pypi=[f"hindsight-api=={_VERSION}"])
_SETTINGS = {
    "HOST": LOOPBACK,
    "LLM_PROVIDER": "none",
    "LLM_API_KEY": "unused",
    "LLM_BASE_URL": f"http://{LOOPBACK}:9",
    "EMBEDDINGS_PROVIDER": "local",
    "EMBEDDINGS_LOCAL_MODEL": MODEL,
    "RERANKER_PROVIDER": "local",
    "RERANKER_LOCAL_MODEL": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "RERANKER_LOCAL_BUCKET_BATCHING": "true",
    "OTEL_TRACES_ENABLED": "false",
    "LOG_LEVEL": "warning",
}
_NO_PRICE_LIST = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}  # or one of its libraries fetches one at import
_AS_USER = (
    "import os, sys; os.setgroups([]); os.setgid({0.pw_gid}); os.setuid({0.pw_uid}); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


def measure_hindsight(workload: Workload, events: int) -> PeerFigures:
    server = _HINDSIGHT.programs() / "hindsight-api"
    folder = Path(tempfile.mkdtemp(prefix="memstream-hindsight-"))
    with Supervisor(folder, throwaway=True) as supervisor:
        database_url, port = _start_postgres(supervisor), free_port()
        settings = _SETTINGS | {"DATABASE_URL": database_url, "PORT": str(port)}
        variables = {f"HINDSIGHT_API_{name}": value for name, value in settings.items()}
        (folder / ".env").touch()  # it obeys the nearest such file above its working directory
        api = supervisor.spawn("hindsight", [server], peer_environment() | _NO_PRICE_LIST | variables)
        api.wait_until(lambda: is_listening(port))
        try:
            return _HINDSIGHT.measure(workload, events, folder, {"HINDSIGHT_URL": f"http://{LOOPBACK}:{port}"})
        finally:
            for child in reversed(supervisor.children):  # a killed PostgreSQL would leave its shared memory behind
                child.stop()


def _start_postgres(supervisor: Supervisor) -> str:
    """PostgreSQL refuses to run as root. Another user cannot read root's cache, so it is installed beside its data."""
    folder, password, port = supervisor.folder, secrets.token_hex(16), free_port()
    prefix, home = folder / "postgresql", folder / "database"
    install_packages(["postgresql >=16", "pgvector"], prefix)
    home.mkdir(mode=0o700)
    (home / "password").write_text(password)
    as_user = []
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        as_user = [sys.executable, "-I", "-c", _AS_USER.format(nobody)]
        folder.chmod(0o711)
        os.chown(home, nobody.pw_uid, nobody.pw_gid)

    data = ["-D", home / "data"]
    login = ["--username=hindsight", "--auth=scram-sha-256", f"--pwfile={home / 'password'}"]
    command = [*as_user, prefix / "bin" / "initdb", *data, *login, "--encoding=UTF8", "--no-locale"]
    if (ran := subprocess.run(command, cwd=home, capture_output=True, text=True)).returncode:
        raise SetupError(f"PostgreSQL could not be set up for Hindsight: {ran.stderr.strip()[-500:]}")
    address = ["-h", LOOPBACK, "-p", str(port)]
    postgres = supervisor.spawn("postgres", [*as_user, prefix / "bin" / "postgres", *data, *address, "-k", ""])
    postgres.wait_until(lambda: not subprocess.call([prefix / "bin" / "pg_isready", "--quiet", *address]))
    return f"postgresql://hindsight:{password}@{LOOPBACK}:{port}/postgres"
