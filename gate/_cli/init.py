"""`gms-gate init`."""

import argparse
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from gate._analysis.analysis import analyse
from gate._cli.flags import path
from gate._codes import Code, exit_status
from gate._files.document import parse
from gate._formats.profile import Profile
from gate._formats.volatile import Volatile
from gate._host.python import find_python
from gate._host.redaction import Redactor
from gate._host.workspace import Workspace
from gate._producer.determinism import Generation, changes, nondeterminism
from gate._producer.draft import draft_profile
from gate._producer.generate import generate
from gate._producer.install import install, new_environment
from gate._producer.wheel import Wheel, find_wheel
from gate._readback.deadlines import Deadlines
from gate._report.console import say, show_findings
from gate._sdk.environment import installed_sdk
from gate._sdk.schema import load_schema
from gate._steps import bounded, most_telling
from gate._text import canonical, plural


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--wheel", required=True, type=path, metavar="PATH", help="the wheel, or a folder with one")
    add(
        "--profile",
        type=path,
        default=Path("gms-gate.toml"),
        metavar="PATH",
        help="the new file (%(default)s)",
    )
    add("--executable", metavar="NAME", help="the program to run; by default the wheel's console script")
    add(
        "--input",
        action="append",
        default=[],
        type=path,
        metavar="PATH",
        help="a file or folder that it reads",
    )
    add(
        "--set",
        action="append",
        default=[],
        type=_variable,
        metavar="NAME=VALUE",
        help="a variable to give it",
    )
    add("--extra", action="append", default=[], metavar="NAME", help="an extra of the wheel to install")
    add(
        "--with",
        action="append",
        default=[],
        dest="requirements",
        metavar="REQUIREMENT",
        help="install this too",
    )
    add(
        "--network",
        choices=["forbidden", "blocked", "allowed"],
        default="blocked",
        help="default: %(default)s",
    )
    add("--counts-only", action="store_true", help="expect counts, and list no entities")
    add(
        "arguments",
        nargs="*",
        metavar="ARGUMENT",
        help="its arguments, after `--`; {output} is the file to write",
    )


def execute(args: argparse.Namespace) -> int:
    if args.profile.exists() or not args.profile.parent.is_dir():
        problem = (
            "exists, and is never overwritten" if args.profile.exists() else "is in no folder that exists"
        )
        raise Code.USAGE.error(f"{args.profile} {problem}")
    profile, source = _profile(args), find_wheel([args.wheel])
    schema = load_schema(installed_sdk())
    with Workspace.new() as workspace:
        wheel = Wheel.read(source, workspace)
        say(f"installing {wheel.path.name}")
        installation = install(wheel, profile.producer, new_environment(find_python(), workspace), workspace)
        say(f"running {installation.executable.name}, and again to learn what differs")
        variant, seconds = profile.variants["default"], Deadlines().generate
        outputs = [generate(installation, profile, variant, attempt, seconds) for attempt in (1, 2)]
        has_sdk = any(installation.venv.site_packages.glob("acryl_datahub-*.dist-info"))
    first, second = (
        Generation(data, analyse(parse(data, "the producer's file"), schema)) for data in outputs
    )

    volatile = sorted({excuse for excuse, _ in changes(first, second, Volatile([])) if excuse})
    is_canonical = first.data == canonical(first.analysis.document.records)
    producer = replace(profile.producer, allow_sdk=has_sdk, canonical=is_canonical, volatile=volatile)
    name = re.sub("[^a-z0-9]+", "-", wheel.distribution.lower())[:63]
    text = draft_profile(name, producer, first, entities=not args.counts_only)
    with args.profile.open("x", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)

    findings = most_telling([*first.analysis.findings, *nondeterminism(first, second, Volatile(volatile))])
    show_findings(bounded(finding, Redactor()) for finding in findings)
    say(f"wrote {args.profile}, expecting {plural(first.analysis.records, 'proposal')}. Review it, then run:")
    say(
        "  ", shlex.join(["gms-gate", "rehearse", "--wheel", str(args.wheel), "--profile", str(args.profile)])
    )
    return exit_status(findings)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value


def _profile(args: argparse.Namespace) -> Profile:
    """The part of the profile that the flags state."""
    producer = {
        "arguments": args.arguments,
        "inputs": [os.path.relpath(entry, args.profile.parent) for entry in args.input],
        "environment": dict(args.set),
        "extras": args.extra,
        "requirements": args.requirements,
        "network": args.network,
        "allow_sdk": True,
    } | ({"executable": args.executable} if args.executable else {})
    if not any("{output}" in text for text in [*args.arguments, *dict(args.set).values()]):
        raise Code.USAGE.error(
            "say where the producer writes: put {output} in an argument or in a --set value"
        )
    return Profile.of({"schema_version": 1, "name": "draft", "producer": producer}, args.profile)
