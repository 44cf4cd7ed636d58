"""Runs the gate on the real engine, with a temporary folder and a Docker configuration of its own."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import threading

import psutil

from gate.compose.topology import GMS, ROLES, STORES
from gate.host.waiting import poll
from tests.compose.standin_images import REST_SECONDS
from tests.support import warm_sdk
from tests.support.outcome import Outcome
from tests.support.records import proposal
from tests.support.sample import ROOT

PROPOSAL = proposal("urn:li:dataset:(urn:li:dataPlatform:kafka,orders,PROD)", "status", {"removed": False})
# Stand-in images are ready, and index, at once. A site that is not `quick` waits as for the real ones.
QUICK_SERVER = {"poll_seconds": 0.2, "settle_seconds": 0.0}
# A health check costs the engine far more than the service costs. So the checks come quickly until one has
# passed, and each later one first rests for longer than a test takes.
QUICK_CHECKS = {
    "services": {
        name: {"healthcheck": {"interval": interval, "timeout": "10m"}, "environment": {REST_SECONDS: "300"}}
        for name, interval in (dict.fromkeys(STORES, "300ms") | {GMS: "2s"}).items()
    }
}
QUICK_SITECUSTOMIZE = f"""
    from gate.compose.server import ComposeServer
    for name, seconds in {QUICK_SERVER}.items():
        setattr(ComposeServer, name, seconds)
"""
# Preflight holds every lock to DataHub's needs. The stand-in images need far less, so that the tests run on
# any machine, and this is what they lower it to.
SMALL_NEEDS = {"memory": 2**29, "advised_memory": 2**29, "data": 2**28, "advised_disk": 2**28}
SMALL_NEEDS["images"] = dict.fromkeys(ROLES.values(), 0)
SMALL_SITECUSTOMIZE = f"""
import sys
if any(word in ("gate", "pytest") or "gate.cli" in word for word in sys.orig_argv[2:3]):
    from gate.compose import preflight
    preflight.NEEDS = preflight.Needs(**{SMALL_NEEDS})
"""
LAUNCHERS = {
    "gms-gate": [sys.executable, "-m", "gate", "run", "--verbose"],
    "nox": [sys.executable, "-m", "nox", "--noxfile", ROOT / "noxfile.py", "-s", "gate", "--", "--verbose"],
}
# The real Compose, behind a script that lists its calls and lets a test step in before one of them.
PLUGIN = """#!/bin/sh
ulimit -S -f unlimited
here={folder}
echo "$*" >> "$here/calls"
case "$*" in *" down "* | *" up "*{gms})  # anonymous volumes can be told only by their container
    docker ps -aq --filter "label=com.docker.compose.project=$4" | while read -r id; do
        docker inspect --format '{{{{range .Mounts}}}}{{{{println .Name}}}}{{{{end}}}}' "$id"
    done >> "$here/mounted"
esac
. "$here/hooks"
for argument; do
    shift
    set -- "$@" "$argument"
    case $argument in */overlay.yml)
        test ! -e "$here/quick.yml" || set -- "$@" --file "$here/quick.yml"
    esac
done
exec {compose} "$@"
"""


def docker(*arguments, check=True):
    done = subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout.strip() if done.returncode == 0 else None


def wait_until(condition, what):
    waited = poll(condition, bool, seconds=180, interval=0.1)
    assert waited.done, f"gave up waiting for {what}"
    return waited.last


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def write_proposal(folder):
    (folder / "one.json").write_text(json.dumps([PROPOSAL]))
    return folder / "one.json"


class Site:
    """One user's corner of the machine. Whatever a run from here makes is labelled with its folder."""

    def __init__(self, folder, engine, faults, quick=True):
        self.folder, self._engine, self._faults = folder, engine, faults
        self.temporary, self.evidence = folder / "tmp", folder / "evidence"
        self.temporary.mkdir(parents=True)
        for name in ("calls", "mounted", "hooks"):
            (folder / name).touch()
        plugin = PLUGIN.format(folder=shlex.quote(str(folder)), compose=shlex.quote(engine.compose), gms=GMS)
        write_script(folder / "docker/cli-plugins/docker-compose", plugin)
        self.env = {"TMPDIR": str(self.temporary), "DOCKER_CONFIG": str(folder / "docker")}
        self.env |= {"DOCKER_HOST": engine.endpoint, "GMS_GATE_LENDERS": str(self.temporary)}
        code = SMALL_SITECUSTOMIZE
        if quick:
            (folder / "quick.yml").write_text(json.dumps(QUICK_CHECKS))
            code += warm_sdk.sitecustomize(engine.warm_cli) + QUICK_SITECUSTOMIZE
        write_script(folder / "python/sitecustomize.py", code)
        self.env["PYTHONPATH"] = str(folder / "python")
        self.process, self._printed = None, ""

    def arguments(self, replaced=None, *, subject=True):
        lock = self._engine.images.write_lock(self.folder / "lock.json", replaced)
        flags = ["--lock", lock, "--upstream-compose", self._engine.upstream, "--evidence", self.evidence]
        return [*flags, "--file", write_proposal(self.folder)] if subject else flags

    def image(self, role, script, **options):
        """One role's image replaced, for `arguments`."""
        return {role: self._engine.images.push(role, script, **options)}

    def faulty_gms(self, source):
        """GMS's image replaced by one that first runs this Python source on its `server`, for `arguments`."""
        return {"gms": self._engine.images.faulty_gms(source)}

    def before(self, call, script):
        """Runs `script` before each Compose call that matches the shell pattern."""
        with (self.folder / "hooks").open("a") as hooks:
            hooks.write(f'case "$*" in {call}) {script};; esac\n')

    def hold(self, call):
        """Makes that Compose call wait, until the returned gate is opened."""
        gate = Hold(self, self.folder / f"hold-{len(list(self.folder.glob('hold-*')))}")
        gate.path.mkdir()
        place = f'"$here/{gate.path.name}"'
        self.before(call, f"touch {place}/reached; until test -e {place}/open; do sleep 0.05; done")
        return gate

    def start(self, arguments, launcher="gms-gate", env=None):
        """In a session of its own, as under a terminal. It prints to a pipe: a test may fill the disk."""
        self.process = subprocess.Popen(
            [*LAUNCHERS[launcher], *arguments],
            env=os.environ | self.env | (env or {}),
            cwd=self.folder,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._printed += line

    def finish(self):
        self.process.wait(400)
        self._reader.join(30)
        return Outcome(self.process.returncode, self._printed, "", self.evidence, self._faults)

    def wait_for_output(self, text):
        wait_until(lambda: text in self._printed or not self._reader.is_alive(), repr(text))
        assert text in self._printed

    def wait_until(self, condition, what):
        """Fails with the gate's own words if it ends first."""

        def while_running():
            assert self.process is None or self.process.poll() is None, self.finish().text
            return condition()

        return wait_until(while_running, what)

    @property
    def docker(self):
        """The client as a shell command, for a child that inherits nothing."""
        return shlex.join([shutil.which("docker"), "--host", self._engine.endpoint])

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    @property
    def project(self):
        return [call.split()[3] for call in self.calls if "--project-name" in call][-1]

    @property
    def projects(self):
        return {call.split()[3] for call in self.calls if "--project-name" in call}

    def container(self, service):
        return f"{self.project}-{service}-1"

    def is_running(self, service):
        state = "--format", "{{.State.Status}}"
        return (
            bool(self.projects)
            and docker("inspect", *state, self.container(service), check=False) == "running"
        )

    def secrets(self):
        lines = [
            line
            for path in self.temporary.glob("gms-gate-run-*/stack/*.env")
            for line in path.read_text().split()
        ]
        return [line.partition("=")[2] for line in lines]

    def objects(self):
        """The containers, networks and volumes of this site's runs, found without the gate's help."""
        mounted = set((self.folder / "mounted").read_text().split())
        found = []
        for kind, flags in (("container", ["-a"]), ("network", []), ("volume", [])):
            name = "{{.Names}}" if kind == "container" else "{{.Name}}"
            names = docker(kind, "ls", *flags, "--format", name).split()
            found += [
                (kind, name) for name in names if name.startswith(tuple(self.projects)) or name in mounted
            ]
        return found

    def processes(self):
        return [
            process
            for process in psutil.process_iter(["environ", "cmdline"])
            if (process.info["environ"] or {}).get("TMPDIR", "").startswith(str(self.temporary))
            and process != psutil.Process()
        ]

    def assert_nothing_left(self):
        assert self.objects() == []
        assert self.processes() == []
        assert list(self.temporary.glob("gms-gate-*")) == []

    def close(self):
        """Tidies up after a test that failed half-way."""
        if self.process and self.process.poll() is None:
            for hold in self.folder.glob("hold-*"):
                (hold / "open").touch()
            self.process.terminate()
            self.finish()
        for kind, name in self.objects():
            docker(kind, "rm", *["--force", "--volumes"] * (kind == "container"), name, check=False)


class Hold:
    def __init__(self, site, path):
        self._site, self.path = site, path

    def wait(self):
        self._site.wait_until((self.path / "reached").exists, "Compose to be called")

    def open(self):
        (self.path / "open").touch()
