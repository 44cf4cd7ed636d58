"""Runs the official `datahub ingest mcps` against the gate's own GMS, and checks the report that it prints.

The whole report is checked, because the CLI's exit status and its last line can both claim a false success.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from gate.findings import Code, Finding
from gate.host import process
from gate.host.process import Finished
from gate.host.python import DEFAULT_PYTHON
from gate.host.workspace import Workspace
from gate.lockfile import read_lock
from gate.model.sdk.environment import Sdk
from gate.server import Server
from gate.text import compact, plural, value_sha256

_CURES_BY_SECTION = {
    "source": "Mend the records that the CLI could not read; it gives the reasons above.",
    "sink": "Mend the proposal that GMS refused. The others of its request are lost with it.",
}
_SECTION_HEADINGS = "Cli report:", "Source (file) report:", "Sink (datahub-rest) report:"
_SUCCESS_LINE = re.compile(r"Pipeline finished successfully; produced (\d+) events? in .*")


@dataclass(frozen=True)
class OfficialCli:
    """The `datahub` executable of the pinned SDK."""

    sdk: Sdk
    workspace: Workspace
    facts: dict[str, str]  # `version`, `python` and `lock_sha256`, for the evidence

    @classmethod
    def verified(cls, sdk: Sdk, workspace: Workspace) -> "OfficialCli":
        """Return the CLI of that environment, after checking that it has the locked version."""
        lock = read_lock(sdk.release.cli_lock, "cli-lock")
        version = lock["requirement"].partition("==")[2]
        cli = cls(
            sdk, workspace, {"version": version, "python": DEFAULT_PYTHON, "lock_sha256": value_sha256(lock)}
        )
        cli.require_locked_version()
        return cli

    def require_locked_version(self) -> None:
        """Raise unless the installed acryl-datahub has the locked version.

        This reads the package's metadata. The report of each ingestion must then name the same version.
        """
        folder = self.sdk.path / "lib" / f"python{DEFAULT_PYTHON}" / "site-packages"
        installed = [package.version for package in distributions(name="acryl-datahub", path=[str(folder)])]
        if installed != [self.facts["version"]]:
            raise Code.CLI_VERSION.error(
                f"{self.sdk.path} does not have the locked version of acryl-datahub",
                expected=self.facts["version"],
                observed=", ".join(installed) or "none",
            )

    def ingest(self, file: Path, server: Server, seconds: float) -> Finished:
        """Run `datahub ingest mcps FILE` against the server for at most `seconds`.

        The CLI is suspended whenever the gate cannot tell that the server is still running, because another
        program might have taken its port.
        """
        env = offline_environment(self.workspace) | {
            "DATAHUB_GMS_URL": server.url,
            # The one address that the CLI may connect to. It looks for updates on every run.
            "GMS_GATE_PEER": server.url.removeprefix("http://"),
            "DATAHUB_EMIT_MODE": "ASYNC",  # the CLI's own fallback; naming it avoids a warning
        }
        command = [str(self.sdk.executable), "ingest", "mcps", str(file)]
        return process.run(
            command,
            env=env,
            cwd=Path(env["HOME"]),
            seconds=seconds,
            keep_tail=True,
            may_run=server.is_watched,
        )


def offline_environment(workspace: Workspace) -> dict[str, str]:
    """Return environment variables under which the SDK has no network and none of the user's settings."""
    return workspace.environment(
        "cli",
        GMS_GATE_PEER="",
        PYTHONNOUSERSITE="1",
        DATAHUB_TELEMETRY_ENABLED="false",
        DATAHUB_SKIP_CONFIG="true",
        DATAHUB_CALLER="gms-gate",
    )


def check_cli_report(finished: Finished, records: int, version: str) -> tuple[int | None, list[Finding]]:
    """Check the output of a finished `datahub ingest mcps` for any sign that the ingestion went wrong.

    Its report must show this CLI version, this many records written, and no failures or warnings. Return the
    number of records that the sink reports as written, or None if it reports none, and the findings.
    """
    output = finished.tail
    if finished.ending == "timed out":
        return None, [Code.INGEST_TIMEOUT.finding("the CLI did not finish in time", output=output)]
    if finished.status < 0 or finished.status in (126, 127):  # killed, as for lack of memory, or not started
        return None, [
            Code.MACHINE_ERROR.finding(
                f"the CLI {finished.outcome}",
                output=output,
                cure="Give the CLI more memory, or delete its environment from the gate's cache.",
            )
        ]
    cli, source, sink = (_parse_last_section(finished.stdout, heading) for heading in _SECTION_HEADINGS)
    if cli is None or source is None or sink is None:
        code = Code.SERVER_DOWN if "Failed to connect to DataHub" in output else Code.INGEST_FAILED
        return None, [code.finding(f"the CLI {finished.outcome} without a complete report", output=output)]

    expected_of_cli = {"cli_version": version, "models_version": "bundled"}
    expected_of_source = {"events_produced": records, "num_files_completed": 1}
    expected_of_sink = {"total_records_written": records, "pending_requests": 0, "mode": "ASYNC_BATCH"}
    findings = [
        *_find_failures_and_warnings("source", source),
        *_find_failures_and_warnings("sink", sink),
        *_find_wrong_fields(Code.CLI_VERSION, "cli", cli, expected_of_cli),
        *_find_wrong_fields(Code.INGEST_FAILED, "source", source, expected_of_source),
        *_find_wrong_fields(Code.INGEST_FAILED, "sink", sink, expected_of_sink),
    ]
    if not findings:  # otherwise these would only repeat what the report has said
        findings += _find_faults_outside_sections(finished, records)
    written = sink.get("total_records_written")
    is_count = type(written) is int and written >= 0
    return (written if is_count else None), findings


def _parse_last_section(stdout: str, heading: str) -> dict[str, Any] | None:
    """Return the dictionary that the CLI last printed under a heading, or None if there is none.

    The last one counts, because a slow ingestion prints interim reports under the same headings.
    """
    _, found_heading, rest = f"\n{stdout}".rpartition(f"\n{heading}\n")
    text = re.split(r"\n(?! )", rest, maxsplit=1)[0]  # up to the next line that is not indented
    try:
        section = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return section if found_heading and isinstance(section, dict) else None


def _find_wrong_fields(
    code: Code, name: str, section: dict[str, Any], expected_fields: Mapping[str, object]
) -> Iterator[Finding]:
    """Yield a finding for each field of a report's section that does not have its expected value."""
    for key, value in expected_fields.items():
        # Compared as text, because 15.0 == 15.
        expected = repr(value)
        observed = repr(section.get(key))
        if observed != expected:
            yield code.finding(f"the {name} report's `{key}` is wrong", expected=expected, observed=observed)


def _find_failures_and_warnings(name: str, section: dict[str, Any]) -> Iterator[Finding]:
    """Yield a finding if a report's section lists any failures, and another if it lists any warnings."""
    for kind in ("failures", "warnings"):
        entries = section.get(kind)
        if entries == []:
            continue
        if not isinstance(entries, list):
            yield Code.INGEST_FAILED.finding(f"the {name} report does not list its {kind}")
            continue
        # The sink repeats one reason for every record of a batch, beside an unrelated URN.
        distinct_reasons = dict.fromkeys(_get_reason(entry) for entry in entries if isinstance(entry, dict))
        server_failed = name == "sink" and distinct_reasons and all(map(_is_server_failure, entries))
        code = Code.SERVER_DOWN if server_failed else Code.INGEST_FAILED
        output = "\n".join(distinct_reasons) or repr(entries)
        yield code.finding(
            f"the {name} report lists {kind}",
            output=output,
            cure=None if server_failed else _CURES_BY_SECTION[name],
        )


def _get_reason(entry: dict[str, Any]) -> str:
    """Return the text of one failure or warning: its error, its context, and the server's own message."""
    headline = entry.get("error") or entry.get("message")
    parts = [headline]
    context = entry.get("context")
    if isinstance(context, list):
        parts += context
    info = entry.get("info")
    if isinstance(info, dict) and str(info.get("message")) not in str(headline):
        parts.append(info.get("message"))
    return "\n".join(str(part) for part in parts if part)


def _is_server_failure(entry: object) -> bool:
    """Return whether a failure of the sink is the server's fault, and not the file's.

    GMS answers a bad proposal with 400 or 422. Any other answer says nothing about the file.
    """
    info = entry.get("info") if isinstance(entry, dict) else None
    if not isinstance(info, dict):
        return isinstance(entry, str)  # the closing "... sampled of N total elements" blames nobody
    return not str(info.get("status") or info.get("message")).startswith(("400", "422"))


def _find_faults_outside_sections(finished: Finished, records: int) -> Iterator[Finding]:
    """Yield findings for signs of failure that the CLI's source and sink reports do not show.

    They are a non-zero exit status, a last line that does not announce success with this many events, global
    warnings and a traceback.
    """
    last_line = finished.stdout.rstrip().rpartition("\n")[2]
    success = _SUCCESS_LINE.fullmatch(last_line)
    if not finished.ok:
        yield Code.INGEST_FAILED.finding(f"the CLI {finished.outcome}", output=finished.tail)
    elif not success or int(success[1]) != records:
        message = f"the report does not end in success with {plural(records, 'event')}"
        yield Code.INGEST_FAILED.finding(message, observed=compact(last_line))
    if re.search(r"^Global Warnings:", finished.stdout, re.MULTILINE):
        yield Code.INGEST_FAILED.finding(
            "the report lists global warnings",
            cure="Read the warnings at the end of the CLI's report in the evidence.",
        )
    both_streams = f"{finished.stdout}\n{finished.stderr}"
    if re.search(r"^Traceback \(most recent call last\)", both_streams, re.MULTILINE):
        yield Code.INGEST_FAILED.finding(
            "the CLI printed a traceback",
            output=finished.tail,
            cure="Find the record that the traceback is about, and mend or drop it.",
        )
