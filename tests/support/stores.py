"""MySQL and OpenSearch themselves, on this machine alone, for the tests and the benchmark of a reset.

GMS_GATE_STORES names the conda environment that has them.
"""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests

from gate.findings import Code
from gate.host import process
from gate.host.waiting import poll

# OpenSearch refuses to run as root.
_USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}


class Stores:
    """Both servers, and the ways to reach them."""

    def __init__(self, prefix, folder):
        self._prefix = prefix
        self._folder = folder
        self._http = requests.Session()
        self._http.trust_env = False
        self._ports = [_find_free_port(), _find_free_port()]
        self.url = f"http://127.0.0.1:{self._ports[0]}"
        # What the official MySQL image has in its environment, and where its client finds the server.
        self.env = {
            "PATH": f"{prefix / 'bin'}{os.pathsep}{os.defpath}",
            "HOME": str(folder),
            "MYSQL_ROOT_PASSWORD": secrets.token_hex(24),
            "MYSQL_UNIX_PORT": str(folder / "mysql.sock"),
        }

    @classmethod
    @contextmanager
    def running(cls, prefix, java_options):
        with tempfile.TemporaryDirectory(prefix="stores-") as name, ExitStack() as servers:
            stores = cls(Path(prefix).absolute(), Path(name))
            if _USER:
                os.chown(name, _USER["user"], _USER["group"])
            opensearch = servers.enter_context(stores._start_opensearch(java_options))
            mysql = servers.enter_context(stores._start_mysql())
            stores._wait_for("mysql", mysql, lambda: stores._run_sql("SELECT 1").ok)
            stores._wait_for("opensearch", opensearch, stores._is_opensearch_up)
            yield stores

    def run_script(self, script):
        """Runs a script as `ComposeServer.run_script` does in a container."""
        done = process.run(["sh", "-s"], env=self.env, seconds=120, limit=2**27, stdin=script)
        if not done.ok:
            raise Code.STORE_UNHEALTHY.error(done.tail)
        return done.stdout

    def sql(self, statements):
        done = self._run_sql(statements)
        assert done.ok, done.tail
        return done.stdout

    def call(self, method, target, document=None, data=None):
        headers = {"Content-Type": "application/json"}
        response = self._http.request(method, self.url + target, json=document, data=data, headers=headers)
        assert response.ok, response.text
        return response.json()

    def _run_sql(self, statements):
        command = [self._prefix / "bin/mysql", "-uroot", "--default-character-set=utf8mb4", "--batch", "-N"]
        env = self.env | {"MYSQL_PWD": self.env["MYSQL_ROOT_PASSWORD"]}
        return process.run(command, env=env, seconds=120, limit=2**27, stdin=statements)

    def _start_mysql(self):
        mysqld = [self._prefix / "bin/mysqld", "--no-defaults", f"--datadir={self._folder / 'mysql'}"]
        mysqld += ["--character-set-server=utf8mb4", "--collation-server=utf8mb4_bin"]  # as in the quickstart
        quickly = ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--performance-schema=OFF"]
        subprocess.run([*mysqld, "--initialize-insecure", *quickly], check=True, capture_output=True, **_USER)
        first = self._folder / "first.sql"
        first.write_text(f"ALTER USER root@localhost IDENTIFIED BY '{self.env['MYSQL_ROOT_PASSWORD']}';\n")
        first.chmod(0o644)
        local = ["--skip-networking", "--mysqlx=OFF", f"--socket={self.env['MYSQL_UNIX_PORT']}"]
        return self._serve("mysql", [*mysqld, *local, f"--init-file={first}"], {})

    def _start_opensearch(self, java_options):
        home = self._prefix / "libexec/opensearch"
        (home / "plugins").mkdir(exist_ok=True)  # it must exist, and the package has none
        config = self._folder / "config"
        config.mkdir()
        shutil.copy(home / "config/log4j2.properties", config)
        (config / "jvm.options").write_text("\n".join(["-Djava.security.manager=allow", *java_options]))
        (config / "opensearch.yml").write_text(
            f"discovery.type: single-node\nnetwork.host: 127.0.0.1\n"
            f"http.port: {self._ports[0]}\ntransport.port: {self._ports[1]}\n"
            f"path.data: {self._folder / 'opensearch'}\npath.logs: {self._folder / 'logs'}\n"
            f"cluster.routing.allocation.disk.threshold_enabled: false\n"
        )
        if _USER:
            for path in (config, *config.iterdir()):
                os.chown(path, _USER["user"], _USER["group"])
        env = {
            "OPENSEARCH_JAVA_HOME": str(self._prefix / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": str(self._folder),
        }
        return self._serve("opensearch", [self._prefix / "bin/opensearch"], env)

    @contextmanager
    def _serve(self, name, command, env):
        with (
            (self._folder / f"{name}.log").open("w") as log,
            subprocess.Popen(
                command, env=self.env | env, stdout=log, stderr=log, start_new_session=True, **_USER
            ) as server,
        ):
            try:
                yield server
            finally:
                if server.poll() is None:
                    os.killpg(server.pid, 9)  # its data is about to be deleted

    def _wait_for(self, name, server, is_up):
        poll(lambda: server.poll() is not None or is_up(), bool, seconds=300, interval=0.2)
        assert is_up(), (self._folder / f"{name}.log").read_text()[-3000:]

    def _is_opensearch_up(self):
        try:
            return self._http.get(f"{self.url}/_cluster/health?wait_for_status=yellow", timeout=60).ok
        except requests.RequestException:
            return False


def _find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
