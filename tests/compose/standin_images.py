"""Five small images that honour the upstream Compose file's commands and health checks.

`python -m tests.compose.standin_images DIR` serves them on loopback, writes DIR/lock.json
and waits for Ctrl-C.
"""

import argparse
import json
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path

import gate
from gate.lockfile import IMAGE_LOCK, Image
from gate.model.sdk.environment import installed_sdk
from tests.support.registry import Layer, Registry
from tests.support.sample import ROOT

MAIN = "/etc/confluent/docker/run"  # upstream's Kafka command names this one; the other images follow suit
PYTHON = Path(sys._base_executable).resolve()
GMS_MODULE = "tests.compose.standin_gms"
# With their bytecode, which a container would otherwise compile at every start.
LIST_IMPORTS = f"""
import os, sys
sys.path.insert(0, {str(ROOT)!r})
import {GMS_MODULE}
import gate.model.standin.graphql.execution  # The stand-in itself imports this only at the first query.
for module in list(sys.modules.values()):
    for name in ("__file__", "__cached__"):
        if os.path.isfile(path := getattr(module, name, None) or ""):
            print(path)
"""

REST_SECONDS = "STAND_IN_REST_SECONDS"
# Fetches a URL for a health check. Where that variable is set, a check that follows a pass first sleeps.
HEALTH_CHECK = f"""
if rm /dev/passed 2>/dev/null; then sleep "${{{REST_SECONDS}:-0}}"; fi
wget -q -O - "$1" && touch /dev/passed
"""
CURL = """
for url; do :; done
case $url in *:8080/health | *"/health?wait_for_status=yellow&timeout=0s") exec health-check "$url"; esac
case "$*" in *--write-out*)  # a reset's request, which the stand-in GMS answers for OpenSearch
    for word; do case $word in http://search:9200/*) path=${word#*:9200}; esac; done
    wget -q -O - "http://datahub-gms:8080/stand-in/opensearch$path" && printf '\\n200\\n'; exit
esac
exec wget -q -O - "$url"
"""
MYSQL_CLIENT = """
test -e "/www/root/${MYSQL_PWD:?}" || { echo Access denied >&2; exit 1; }
exec wget -q -O - --post-data "$(cat)" http://datahub-gms:8080/stand-in/mysql
"""
FETCH_STORES = """
wget -q -O - http://broker:29092/up && wget -q -O - http://search:9200/up || exit 11
wget -q -O - "http://$EBEAN_DATASOURCE_HOST/$EBEAN_DATASOURCE_USERNAME/$EBEAN_DATASOURCE_PASSWORD" || exit 12
"""
# Each prints its environment, secrets and colours included, as a careless service might.
PREAMBLE = r"printf '\033[32m%s\033[0m\n' started; env; echo to-stderr >&2; mkdir -p /www; echo up > /www/up"
SCRIPTS = {
    "kafka": 'test -n "$CLUSTER_ID" && exec httpd -f -h /www -p 29092',
    "mysql": """
        mkdir /www/root /www/$MYSQL_USER
        echo in | tee /www/root/$MYSQL_ROOT_PASSWORD /www/$MYSQL_USER/$MYSQL_PASSWORD
        exec httpd -f -h /www -p 3306""",
    "opensearch": "mkdir /www/_cluster; echo yellow > /www/_cluster/health; exec httpd -f -h /www -p 9200",
    "system-update": f'test "$*" = "-u SystemUpdate" || exit 10; {FETCH_STORES}',
    "gms": f"""{FETCH_STORES}
        export LD_LIBRARY_PATH={Path(sys.base_prefix, "lib")}
        cd /app; exec {PYTHON} -S -m {GMS_MODULE} --schema schema.avsc --host 0.0.0.0 --port 8080""",
}
TOOLS = {
    "/bin/bash": 'exec sh "$@"',
    "/bin/curl": CURL,
    "/bin/health-check": HEALTH_CHECK,
    "/bin/kafka-storage": 'test "$1" = format || cat /proc/sys/kernel/random/uuid',
    "/bin/kafka-broker-api-versions": 'exec health-check "http://$2/up"',
    "/bin/mysql": MYSQL_CLIENT,
    "/bin/mysqladmin": 'exec health-check "http://$3:3306/$5/${6#--password=}"',
}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def with_libraries(*programs):
    libraries = re.findall(r"(/\S+) \(0x", output_of("ldd", *programs))
    return {str(path): Path(path) for path in (*programs, *libraries)}


def shell_layer():
    busybox = Path(shutil.which("busybox")).resolve()
    applets = {f"/bin/{name}": (str(busybox),) for name in output_of(busybox, "--list").split()}
    return Layer.of(applets | with_libraries(busybox) | TOOLS)


def gms_layer(schema_file):
    """This interpreter with its standard library, the gate, and the packages that the stand-in imports."""
    library, packages = (Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib"))
    imported = [Path(line) for line in output_of(sys.executable, "-c", LIST_IMPORTS).splitlines()]
    tops = {packages / path.relative_to(packages).parts[0] for path in imported if packages in path.parents}
    files = {str(path): path for path in _modules(library)}
    files |= {
        str(path): path for path in imported if library in path.parents and packages not in path.parents
    }
    for top in (Path(gate.__file__).parent, *tops):
        members = [*_modules(top), *(path for path in imported if top in (path, *path.parents))]
        files |= {f"/app/{path.relative_to(top.parent)}": path for path in members}
    files |= {f"/app/{path.relative_to(ROOT)}": path for path in imported if ROOT / "tests" in path.parents}
    files |= with_libraries(PYTHON, *(path for path in files.values() if path.suffix == ".so"))
    return Layer.of(files | {"/app/schema.avsc": schema_file})


def _modules(folder):
    unwanted = re.compile(r"^(test|site-packages|idlelib|lib2to3|ensurepip|tkinter|config-.*)/|_tkinter")
    patterns = "*.py", "*.so", "*.graphql"
    found = [path for pattern in patterns for path in folder.rglob(pattern) if path.exists()]
    return [path for path in found if not unwanted.search(str(path.relative_to(folder)))]


class StandInImages:
    def __init__(self, registry, schema_file):
        self._registry, self._pushed = registry, []
        self._shell, self._gms = shell_layer(), gms_layer(schema_file)
        self._official = json.loads(IMAGE_LOCK.read_bytes())
        self.sound = {role: self.push(role, script) for role, script in SCRIPTS.items()}

    @classmethod
    @contextmanager
    def serving(cls, folder, schema_file):
        with Registry.serving(folder) as registry:
            images = cls(registry, schema_file)
            try:
                yield images
            finally:
                output_of("docker", "image", "rm", *(Image(**entry).reference for entry in images._pushed))

    def faulty_gms(self, source):
        """A GMS image that first runs this Python source, in which `server` is its `Faulty` stand-in."""
        return self.push("gms", SCRIPTS["gms"], files={"/app/faults.py": textwrap.dedent(source)})

    def push(self, role, script, files=None, *, name=None, tag=None, **options):
        """An image for that role that runs `script`, as an entry for a lock. `files` are as for a `Layer`."""
        own_files = {MAIN: f"{PREAMBLE}\n{script}", **(files or {})}
        layers = [self._shell, *[self._gms] * (role == "gms"), Layer.of(own_files)]
        # The label keeps the image's id apart from that of a test session next door.
        settings = {"Env": ["PATH=/bin"], "Labels": {"stand-in": self._registry.address}}
        # Like the official one, the Kafka image declares a volume that no Compose file names.
        settings |= {"Volumes": {"/etc/kafka/secrets": {}}} if role == "kafka" else {"Entrypoint": [MAIN]}
        name = name or f"stand-in/{role}"
        tag = tag or self._official["images"][role]["tag"]
        self._pushed.append(self._registry.push(name, tag, layers, settings, **options))
        return self._pushed[-1]

    def write_lock(self, path, replaced=None):
        path.write_text(json.dumps(self._official | {"images": self.sound | (replaced or {})}, indent=2))
        return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), StandInImages.serving(folder, installed_sdk().schema_file) as images:
        print(
            f"Give `--lock {images.write_lock(folder / 'lock.json')}`. Ctrl-C removes the images.", flush=True
        )
        signal.pause()


if __name__ == "__main__":
    main()
