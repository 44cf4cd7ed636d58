"""Rules that another tool measured, and reported to the catalog as assertions."""

from gate.checks.contracts.catalog import Aspect, Dataset, short_name
from gate.checks.contracts.outcomes import MET, RuleOutcome, broken
from gate.model.schema.finder import Finder
from gate.model.schema.urns import column_name, parts_or_none, unescape

RESULTS = "assertionRunEvent"
_COLUMN_URNS = Finder(
    [("datasetAssertion", "fields", "*"), ("customAssertion", "field"), ("customAssertion", "fields", "*")]
)
_COLUMN_PATHS = Finder([("fieldAssertion", "*", "field", "path")])


def or_asserted(
    outcome: RuleOutcome, names: list[str | None], what: str, dataset: Dataset, column: str | None = None
) -> RuleOutcome:
    """For a rule that is not measured otherwise, the newest result of the assertions that bear its name."""
    if outcome.status != "not-measured":
        return outcome
    wanted = {name.casefold() for name in names if name}
    namesakes = [
        urn
        for urn, info in dataset.assertions.items()
        if wanted & _names(urn, info) and _covers(info, column)
    ]
    # One that has never run leaves the rule open.
    results = {result.get("type") for urn in namesakes for result in _newest_results(urn, dataset) or [{}]}
    if "FAILURE" in results:
        return broken(f"{what} does not hold: its assertion failed", RESULTS, "SUCCESS", "FAILURE")
    return MET if results == {"SUCCESS"} else outcome


def query_results(query: str, dataset: Dataset) -> list[float]:
    """What the SQL assertions with this very statement last returned."""
    return [
        result["actualAggValue"]
        for urn, info in dataset.assertions.items()
        if info.get("sqlAssertion", {}).get("type") == "METRIC"
        if _words(info["sqlAssertion"]["statement"]) == _words(query)
        for result in _newest_results(urn, dataset)
        if "actualAggValue" in result
    ]


def _words(statement: str) -> list[str]:
    return statement.strip().removesuffix(";").split()


def _covers(info: Aspect, column: str | None) -> bool:
    """Many columns have a rule named `not_null`, and an assertion about one says nothing of the others."""
    keys = (parts_or_none(urn, "schemaField", 2) for urn in _COLUMN_URNS.values(info))
    paths = _COLUMN_PATHS.values(info) + [unescape(key[1]) for key in keys if key]
    return not (column and paths) or column.casefold() in {column_name(path).casefold() for path in paths}


def _names(urn: str, info: Aspect) -> set[str]:
    properties = info.get("customProperties", {})
    names = (short_name(urn), info.get("description"), properties.get("id"), properties.get("name"))
    return {name.casefold() for name in names if name}


def _newest_results(urn: str, dataset: Dataset) -> list[Aspect]:
    runs = [run for run in dataset.catalog.points.get((urn, RESULTS), ()) if "result" in run]
    latest = max((run["timestampMillis"] for run in runs), default=None)
    return [run["result"] for run in runs if run["timestampMillis"] == latest]
