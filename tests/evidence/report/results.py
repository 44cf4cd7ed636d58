"""Results for the views to show."""

from gate.findings import Code
from gate.result import (
    Check,
    EdgeResult,
    FileFacts,
    LineageChange,
    ProfileFacts,
    Replaced,
    RunResult,
    StepResult,
    Subject,
    Upgrade,
    VariantResult,
)

# One of everything that HTML, SVG, XML, Markdown, a workflow command or a terminal would act on.
HOSTILE = (
    "</title></style></svg></pre></details>]]><script>document.title='owned'</script>"
    '<img src="http://127.0.0.1:9/x" onerror=alert(1)>"\'&amp; {{ 7*7 }} | \\| ``` `[a](b)` @all :key: %0A'
    "\n::error::forged\r\n##[error]forged\n```\n# heading\x1b[31m\x00\u202e\ud800\uffff 雪"
)
STEPS = ("start", "ingest", "read back", "teardown")


def dataset(name, platform="kafka"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},PROD)"


def job(name):
    return f"urn:li:dataJob:(urn:li:dataFlow:(streamt,payments,PROD),{name})"


def chain(jobs):
    return [
        EdgeResult(job(f"job_{number}"), kind, dataset(f"topic_{number + step}"), "verified")
        for number in range(jobs)
        for step, kind in enumerate(("Consumes", "Produces"))
    ]


def passing(name="main", edges=None):
    edges = chain(2) if edges is None else edges
    checks = [Check("aspect", edge.target, "datasetProperties", "passed", "0" * 64) for edge in edges]
    variant = VariantResult(
        name, True, "a" * 64, records=9, written=[9, 9], aspects=9, edges=edges, checks=checks
    )
    variant.relationships, variant.snapshot_sha256 = len(edges), "b" * 64
    steps = [StepResult("install", None, "passed", 0, 2, "one wheel")]
    steps += [StepResult(step, name, "passed", 2 + 2 * at, 2) for at, step in enumerate(STEPS)]
    return RunResult(
        "0123456789ab",
        "rehearse",
        "0.1.0",
        "2026-01-02T03:04:05Z",
        seconds=10,
        verdict="rehearsed",
        server="stand-in",
        subject=Subject("wheel", "producer-1.0-py3-none-any.whl", "c" * 64, "producer", "1.0"),
        profile=ProfileFacts("streamt", "d" * 64, [name]),
        not_claimed=["Anything about DataHub itself."],
        steps=steps,
        variants=[variant],
    )


def failed_at(result, name, *findings):
    """Fails one step of the variant, and leaves out those between it and teardown."""
    result.verdict, result.variants[0].passed = "failed", False
    at = next(at for at, step in enumerate(result.steps) if step.name == name)
    result.steps[at].status = "failed"
    for step in result.steps[at + 1 : -1]:
        step.status = "not-run"
    for code, message, details in findings:
        result.findings.append(code.finding(message, step=name, variant=result.steps[at].variant, **details))
    return result


def failing():
    edges = chain(2)[:3]
    edges += [EdgeResult(job("job_1"), "Produces", dataset(state), state) for state in ("missing", "extra")]
    differs = {"urn": dataset("topic_0"), "aspect": "datasetProperties", "path": "$.description"}
    differs |= {"expected": '"Raw payments, in EUR"', "observed": '"Raw payments in EUR"'}
    return failed_at(
        passing(edges=edges),
        "read back",
        (Code.ASPECT_DIFFERS, "the stored value differs", differs),
        (Code.EDGE_MISSING, "an edge is not in the graph", {"urn": job("job_1"), "output": "one\ntwo"}),
    )


def upgraded():
    result = passing()
    states = ("kept", "added", "removed", "stale")
    lineage = [LineageChange(dataset(state), dataset("orders"), state) for state in states]
    result.variants[0].upgrade = Upgrade([Replaced("dataset", "globalTags", 1200)], lineage)
    result.variants[0].previous = [FileFacts("1.0.json", "e" * 64)]
    return result


def hostile(text=HOSTILE):
    """Every field that a producer, a profile or a server can fill holds the text."""
    edges = [
        EdgeResult(job(text), text, dataset(text, text), "missing"),
        EdgeResult(text, "Produces", text, "extra"),
    ]
    result = passing(text, edges)
    variant = result.variants[0]
    variant.checks.append(Check("contract", text, text, "failed", text))
    variant.previous = variant.edits = [FileFacts(text, text)]
    variant.upgrade = Upgrade([Replaced(text, text, 1)], [LineageChange(text, dataset(text), "stale")])
    variant.upgrade.column_lineage.append(LineageChange(text, f"urn:li:schemaField:({text},{text})", "added"))
    variant.names = {text: text, job(text): text}
    variant.relationship_types = variant.rewrites = {text: 1}
    variant.undefined_targets = result.claims = result.not_claimed = result.allowed = [text]
    variant.server = result.host = result.cli = {text: text}
    variant.stack = result.stack = {
        "upstream": {"version": "v1.6.0"},
        "platform": "linux/arm64",
        "images": {text: [{text: text}]},
    }
    result.subject, result.profile = Subject("file", text, text, text, text), ProfileFacts(text, text, [text])
    for step in result.steps:
        step.detail = text
    fields = dict.fromkeys(("file", "urn", "aspect", "path", "expected", "output"), text)
    return failed_at(result, "read back", (Code.ASPECT_DIFFERS, text, {**fields, "observed": f"{text}!"}))


def large(jobs=3000):
    edges = chain(jobs)
    edges += [EdgeResult(job("hub"), "Consumes", edge.target, "verified") for edge in edges[::2]]
    edges.append(EdgeResult(job(f"job_{jobs // 2}"), "Produces", dataset("lost"), "missing"))
    finding = (Code.EDGE_MISSING, "an edge is not in the graph", {"urn": edges[-1].source})
    return failed_at(passing(edges=edges), "read back", finding)
