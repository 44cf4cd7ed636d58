"""`nox -s lock-refresh`: resolves every pin afresh into a candidate. It never writes a lock."""

import argparse
import copy
from dataclasses import asdict

from gate.cli.flags import nonempty_path
from gate.compose.locks.candidate import CandidateFolder, Locks, Paths, read_locks
from gate.compose.locks.http import is_secure
from gate.compose.locks.resolve import (
    DOCKER_HUB,
    GITHUB,
    GITHUB_RAW,
    resolve_image,
    resolve_packages,
    resolve_upstream,
)
from gate.evidence.report.console import say
from gate.evidence.report.status_line import show_progress
from gate.findings import Code, Exit
from gate.host import schemas
from gate.host.files import bundled_path
from gate.lockfile import CLI_LOCK, IMAGE_LOCK, Image, Upstream
from gate.progress import track

PARTS = ("images", "upstream", "cli")


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `lock-refresh` and of `review`, since Nox gives both sessions the same ones."""
    for flag, default, text in (
        ("--lock", IMAGE_LOCK, "the image lock (default: locks/images.json)"),
        ("--cli-lock", CLI_LOCK, "the CLI's lock (default: locks/cli.json)"),
        ("--candidate", bundled_path("lock-candidate"), "the candidate's folder (default: lock-candidate/)"),
    ):
        parser.add_argument(flag, type=nonempty_path, default=default, metavar="PATH", help=text)
    refresh = parser.add_argument_group("for lock-refresh")
    refresh.add_argument("--only", action="append", choices=PARTS, help="resolve just this part; repeatable")
    for flag, address, text in (
        ("--docker-hub", DOCKER_HUB, "a mirror of Docker Hub"),
        ("--github", GITHUB, "where Git lists DataHub's tags"),
        ("--github-raw", GITHUB_RAW, "where DataHub's Compose file is"),
    ):
        refresh.add_argument(flag, type=_secure_url, default=address, metavar="URL", help=text)
    review = parser.add_argument_group("for review")
    review.add_argument("--accept", action="store_true", help="write the candidate to the locks")


def lock_paths(args: argparse.Namespace) -> Paths:
    """Return the paths from `--lock` and `--cli-lock`, under the keys "image-lock" and "cli-lock"."""
    return {"image-lock": args.lock, "cli-lock": args.cli_lock}


def execute(args: argparse.Namespace) -> int:
    """Look up today's image digests, DataHub commit and CLI packages, and save them as proposed new locks.

    They go to the `--candidate` folder for review, and the real locks stay unchanged. `--only` limits what is
    looked up.
    """
    folder = CandidateFolder(args.candidate, lock_paths(args))
    folder.begin()
    present = read_locks(lock_paths(args))
    parts = [part for part in PARTS if part in (args.only or PARTS)]
    with show_progress("resolving the pins"):
        resolved = _resolve_locks(present, parts, args)
    for schema, document in resolved.items():
        if problems := schemas.find_problems(document, schema):
            raise Code.REGISTRY_FAILED.error(f"what was resolved cannot be locked: {problems[0]}")
    folder.finish(present, resolved, parts)
    say(f"candidate: {folder.path}; `nox -s review` shows what moved")
    return Exit.PASSED


def _resolve_locks(present: Locks, parts: list[str], args: argparse.Namespace) -> Locks:
    """Return a copy of the locks with the pins looked up afresh on Docker Hub, GitHub and the package index.

    Only those named in `parts` are looked up: "images", "upstream" (DataHub's release) or "cli".
    """
    locks = copy.deepcopy(present)
    images = locks["image-lock"]["images"]
    upstream = locks["image-lock"]["upstream"]
    cli = locks["cli-lock"]
    if "images" in parts:
        for image in track(images.values(), "image"):
            say("resolving {repository}:{tag}".format(**image))
            image |= asdict(resolve_image(Image(**image), args.docker_hub))
    if "upstream" in parts:
        say("resolving {repository} {version}".format(**upstream))
        upstream |= asdict(resolve_upstream(Upstream(**upstream), args.github, args.github_raw))
    if "cli" in parts:
        say("resolving {requirement}".format(**cli))
        cli["packages"] = resolve_packages(cli["requirement"], cli["python"])
    return locks


def _secure_url(text: str) -> str:
    """Parse a URL argument, which must use HTTPS unless it is on loopback."""
    if not is_secure(text):
        raise argparse.ArgumentTypeError("it must be an https:// address, or http:// on loopback")
    return text.rstrip("/")
