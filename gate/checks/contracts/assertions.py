"""Check rules by the results that another tool has reported to the catalog as assertions."""

from gate.checks.contracts.catalog import Aspect, Dataset, short_name
from gate.checks.contracts.outcomes import PASSED, RuleOutcome, failed
from gate.model.schema.finder import Finder
from gate.model.schema.urns import column_name, parts_or_none, unescape

RUN_EVENT = "assertionRunEvent"
_COLUMN_URNS = Finder(
    [("datasetAssertion", "fields", "*"), ("customAssertion", "field"), ("customAssertion", "fields", "*")]
)
_COLUMN_PATHS = Finder([("fieldAssertion", "*", "field", "path")])


def fall_back_on_assertions(
    outcome: RuleOutcome, names: list[str | None], what: str, dataset: Dataset, column: str | None = None
) -> RuleOutcome:
    """Decide a contract rule by DataHub's assertion results, if its `outcome` so far is "not measured".

    Only the dataset's assertions that have one of `names` count. The rule fails if the newest run of any of
    them failed, and passes if that of each one succeeded. In every other case `outcome` is returned
    unchanged. `what` names the rule in a message.
    """
    if outcome.status != "not-measured":
        return outcome
    wanted = {name.casefold() for name in names if name}
    matching = [
        urn
        for urn, info in dataset.assertions.items()
        if wanted & _assertion_names(urn, info) and _applies_to_column(info, column)
    ]
    # An assertion that has never run counts as a result with no type, so the rule cannot pass.
    results = {result.get("type") for urn in matching for result in _newest_results(urn, dataset) or [{}]}
    if "FAILURE" in results:
        return failed(f"{what} does not hold: its assertion failed", RUN_EVENT, "SUCCESS", "FAILURE")
    return PASSED if results == {"SUCCESS"} else outcome


def find_query_results(query: str, dataset: Dataset) -> list[float]:
    """Return the `actualAggValue` of the newest run of each SQL assertion whose statement is `query`."""
    return [
        result["actualAggValue"]
        for urn, info in dataset.assertions.items()
        if info.get("sqlAssertion", {}).get("type") == "METRIC"
        if _split_statement(info["sqlAssertion"]["statement"]) == _split_statement(query)
        for result in _newest_results(urn, dataset)
        if "actualAggValue" in result
    ]


def _split_statement(statement: str) -> list[str]:
    """Split a SQL statement into words, so that white space and a final semicolon do not count."""
    return statement.strip().removesuffix(";").split()


def _applies_to_column(info: Aspect, column: str | None) -> bool:
    """Return whether an assertion can decide a rule of this column: it names the column, or names none.

    Many columns have a rule named `not_null`, and an assertion about one says nothing of the others.
    """
    keys = (parts_or_none(urn, "schemaField", 2) for urn in _COLUMN_URNS.values(info))
    paths = _COLUMN_PATHS.values(info) + [unescape(key[1]) for key in keys if key]
    if not column or not paths:
        return True
    return column.casefold() in {column_name(path).casefold() for path in paths}


def _assertion_names(urn: str, info: Aspect) -> set[str]:
    """Return the names by which a contract may refer to an assertion, with case folded."""
    properties = info.get("customProperties", {})
    names = (short_name(urn), info.get("description"), properties.get("id"), properties.get("name"))
    return {name.casefold() for name in names if name}


def _newest_results(urn: str, dataset: Dataset) -> list[Aspect]:
    """Return the result of an assertion's newest run, or several if runs share that time."""
    runs = [run for run in dataset.catalog.points.get((urn, RUN_EVENT), ()) if "result" in run]
    latest = max((run["timestampMillis"] for run in runs), default=None)
    return [run["result"] for run in runs if run["timestampMillis"] == latest]
