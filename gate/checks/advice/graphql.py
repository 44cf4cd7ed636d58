"""A rule about values that DataHub stores, but that its GraphQL API, and so its pages, cannot read back.

The table states facts of DataHub v1.7.0. To make it again for another release:

1. List each `valueOf` into a GraphQL enum in the Java sources of `datahub-graphql-core`.
2. Drop those that read a request or the configuration, and those that catch the exception.
3. Where the argument is a free string of the model, note the symbols of the GraphQL enum.
4. Where it is an enum of the model, compare the two enums, which may have different names, and note the
   symbols that only the model has.

No mapper folds letter case. These fall back to a default, and so are left out: the type of a page module, a
metric's dialect, a semantic model's field types and cardinalities, and an incident's priority. A policy has a
fallback in the list of policies, but none where it is read as an entity. No mapper reads the `aggregation` of
a custom assertion, or the `criteria` of a view.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gate.checks.advice.final_values import FinalValues, warn
from gate.findings import Code, Finding
from gate.model.schema.finder import Finder


class _EnumField(NamedTuple):
    """A field of the model that a GraphQL mapper converts to an enum, with no fallback."""

    aspect: str
    path: str  # dotted, with `*` for every element of an array
    entity: str  # what cannot be read if the conversion throws
    cure: str
    only: tuple[str, ...] = ()  # for a free string, the symbols that GraphQL has
    lacks: tuple[str, ...] = ()  # for an enum of the model, the symbols that GraphQL does not have

    def is_unreadable(self, value: object) -> bool:
        """Return whether the mapper throws on this value of the field."""
        if type(value) is not str:
            return False
        return value not in self.only if self.only else value in self.lacks


def _free_string(aspect: str, path: str, entity: str, *symbols: str) -> _EnumField:
    """Describe a string field that GraphQL can read only if it holds one of `symbols`."""
    choices = " or ".join(f"`{symbol}`" for symbol in symbols)
    return _EnumField(aspect, path, entity, f"Set `{path}` to {choices}, in upper case.", only=symbols)


_USE_SQL = "Set `language` to `SQL`, the only language that GraphQL has."
_ENUM_FIELDS = (
    _free_string("dataHubPolicyInfo", "state", "policy", "ACTIVE", "INACTIVE", "DRAFT"),
    _free_string("dataHubPolicyInfo", "type", "policy", "METADATA", "PLATFORM"),
    _free_string("corpUserStatus", "status", "user", "ACTIVE", "SUSPENDED"),
    _EnumField("queryProperties", "statement.language", "query", _USE_SQL, lacks=("UNKNOWN",)),
    _EnumField(
        "dataTransformLogic", "transforms.*.queryStatement.language", "job", _USE_SQL, lacks=("UNKNOWN",)
    ),
    _EnumField(
        "assertionInfo",
        "datasetAssertion.aggregation",
        "assertion",
        "Write `UNIQUE_PROPOTION`, the older spelling, which the model and GraphQL both have.",
        lacks=("UNIQUE_PROPORTION",),
    ),
    _EnumField(
        "dataHubViewInfo",
        "definition.filter.or.*.and.*.condition",
        "view",
        "Use the condition `EXISTS`, with `negated` set to true.",
        lacks=("IS_NULL",),
    ),
)


def find_unreadable_symbols(final: FinalValues) -> Iterator[Finding]:
    """Warn of values for which GraphQL's enum has no symbol, once for each field of a write."""
    for field in _ENUM_FIELDS:
        finder = Finder([field.path.split(".")])
        for write in final.writes(field.aspect):
            if not any(map(field.is_unreadable, finder.values(write.value))):
                continue
            steps, value = next(
                found for found in finder.located(write.value) if field.is_unreadable(found[1])
            )
            message = (
                f"the GraphQL API of DataHub v1.7.0 has no symbol for this `{steps[-1]}`, so reading the "
                f"{field.entity} fails, and with it every other that is loaded in the same batch"
            )
            yield warn(Code.GRAPHQL_UNREADABLE, write, message, steps, value, cure=field.cure)
