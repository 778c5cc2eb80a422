import functools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest


@pytest.fixture(scope="session")
def postgres():
    """A function that connects to a server of our own, on loopback."""
    # Debian keeps the server's programs off the path.
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("PostgreSQL is not installed")
    programs, owner = Path(found).resolve().parent, "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        if owner:  # the server refuses to run as root
            shutil.chown(folder, owner)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=owner, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c timezone=Asia/Tokyo"
        run("pg_ctl", "-o", settings, "-l", f"{folder}/log", "--wait", "start")
        try:
            yield functools.partial(
                psycopg.connect, host="127.0.0.1", port=port, user="test", dbname="postgres"
            )
        finally:
            run("pg_ctl", "--mode=immediate", "stop")
