"""Other DataHub releases on loopback: their tags, their Compose files and their stand-in images.

`python -m tests.compose.standin_releases DIR 1.6.0=COMPOSE_FILE ...` serves them, prints the variables that
point `--datahub` at them, and waits for Ctrl-C.
"""

import argparse
import signal
from contextlib import suppress
from pathlib import Path

from gate.compose.locks.release_lock import find_images
from gate.compose.locks.resolve import docker_hub_path
from gate.model.sdk.environment import installed_sdk
from gate.release import Release
from tests.compose.standin_images import SCRIPTS, StandInImages
from tests.support.lock_servers import publish_tag, scripted_server

REPORT_RELEASE = """
from gate.model.standin import Response
build = {{"acryldata/datahub": {{"version": {tag!r}, "commit": {commit!r}}}}}
server.edit(lambda request: request.path == "/config", lambda config: config.update(versions=build))
"""
WITHOUT_NEWER_ROUTES = """
newer = "/openapi/operations/messaging/", "/openapi/v3/relationship/scroll"
server.answer(lambda request: request.path.startswith(newer), lambda request, honest: Response(404))
"""
REQUIRE_SECRET = 'test -n "$DATAHUB_SYSTEM_CLIENT_SECRET" || exit 13\n'
# Before v1.7.0 Kafka's health check is `nc -z`. BusyBox's `nc` lacks that flag, and its shell runs no other.
SHELL_WITH_PORT_CHECK = b"""#!/bin/ash
case "$1 $2" in "-c nc -z broker "*) exec health-check http://broker:29092/up; esac
exec ash "$@"
"""


def publish_release(images, github, version, compose_file, *, older_routes, needs_secret, faults=""):
    """Offer a release whose images have the names and tags that its Compose file gives them.

    Its GMS first runs `faults`, as in `StandInImages.faulty_gms`.
    """
    release = Release.parse(version)
    commit = publish_tag(github, release.tag, compose_file)
    source = REPORT_RELEASE.format(tag=release.tag, commit=commit) + WITHOUT_NEWER_ROUTES * older_routes
    files = {"gms": {"/app/faults.py": source + faults}, "kafka": {"/bin/sh": SHELL_WITH_PORT_CHECK}}
    for role, (repository, tag) in find_images(compose_file, release).items():
        guard = REQUIRE_SECRET if needs_secret and role in ("gms", "system-update") else ""
        images.push(role, guard + SCRIPTS[role], files.get(role), name=docker_hub_path(repository), tag=tag)


def mirror_variables(images, github):
    """The environment variables under which the gate resolves a release from these two servers."""
    registry = images.sound["gms"]["repository"].partition("/")[0]
    return {
        "GMS_GATE_GITHUB": github.url,
        "GMS_GATE_GITHUB_RAW": github.url,
        "GMS_GATE_DOCKER_HUB": f"http://{registry}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("releases", nargs="+", metavar="VERSION=COMPOSE_FILE")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        StandInImages.serving(options.folder.resolve(), installed_sdk().schema_file) as images,
        scripted_server() as github,
    ):
        for argument in options.releases:
            version, _, path = argument.partition("=")
            release = Release.parse(version)
            publish_release(
                images,
                github,
                version,
                Path(path).read_bytes(),
                older_routes=release.numbers < (1, 7),
                needs_secret=release.needs_system_client_secret,
            )
        variables = mirror_variables(images, github)
        print("export", *(f"{name}={value}" for name, value in variables.items()), flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
