"""A throw-away PostgreSQL cluster, from the installed binaries, on a socket of its own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path


class Cluster:
    def __init__(self):
        found = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        assert found, "These tests need PostgreSQL. Install it with: apt-get install postgresql"
        self._programs = Path(found).resolve().parent
        # PostgreSQL refuses to run as root, and a socket's path must be short.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="toolsift-pg-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb",
            "-D",
            "data",
            "-U",
            "toolsift",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        )
        self._databases = 0
        self.start()

    def start(self):
        options = f"-k {self._folder} -c listen_addresses= -c fsync=off"
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-w", "-m", "immediate")

    def new_database(self):
        self._databases += 1
        self._run(
            "createdb", "-h", str(self._folder), "-U", "toolsift", name := f"test{self._databases}"
        )
        return f"postgresql://toolsift@/{name}?host={self._folder}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )
