"""Rules that another tool measured, and reported to the catalog as assertions."""

from gate._contracts.catalog import Aspect, Dataset, short_name
from gate._contracts.outcomes import MET, Outcome, broken

RESULTS = "assertionRunEvent"


def or_asserted(outcome: Outcome, names: list[str | None], what: str, dataset: Dataset) -> Outcome:
    """For a rule that is not measured otherwise, the newest result of the assertions that bear its name."""
    if outcome.status != "not-measured":
        return outcome
    wanted = {name.casefold() for name in names if name}
    namesakes = [urn for urn, info in dataset.assertions.items() if wanted & _names(urn, info)]
    results = {result.get("type") for urn in namesakes for result in _newest_results(urn, dataset)}
    if "FAILURE" in results:
        return broken(f"{what} does not hold: its assertion failed", RESULTS, "SUCCESS", "FAILURE")
    return MET if results == {"SUCCESS"} else outcome


def query_results(query: str, dataset: Dataset) -> list[float]:
    """What the SQL assertions with this very statement last returned."""
    return [
        result["actualAggValue"]
        for urn, info in dataset.assertions.items()
        if _words(info.get("sqlAssertion", {}).get("statement", "")) == _words(query)
        and info["sqlAssertion"].get("type") == "METRIC"
        for result in _newest_results(urn, dataset)
        if "actualAggValue" in result
    ]


def _words(statement: str) -> list[str] | None:
    return statement.strip().removesuffix(";").split() or None


def _names(urn: str, info: Aspect) -> set[str]:
    properties = info.get("customProperties", {})
    names = (short_name(urn), info.get("description"), properties.get("id"), properties.get("name"))
    return {name.casefold() for name in names if name}


def _newest_results(urn: str, dataset: Dataset) -> list[Aspect]:
    runs = [run for run in dataset.catalog.points.get((urn, RESULTS), ()) if "result" in run]
    latest = max((run["timestampMillis"] for run in runs), default=None)
    return [run["result"] for run in runs if run["timestampMillis"] == latest]
