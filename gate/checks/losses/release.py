"""What a previous release has left in the catalog. `check` and a run both start from this."""

from collections.abc import Sequence

from gate.checks.losses.analysis import Analysis, analyse
from gate.findings import Code
from gate.model.client.document import Document
from gate.model.schema.types import Schema
from gate.text import plural, shorten


def stored_of(documents: Sequence[Document], schema: Schema, after: Analysis | None) -> list[Analysis]:
    """Files that DataHub takes whole, in their order: the release, less the records that it would lose.

    A release of which nothing would be stored is an error, since any upgrade from it would pass.
    """
    stored: list[Analysis] = []

    def store(document: Document) -> Document:
        """Returns what is left out."""
        left_out: list[object] = []
        while document.records:
            analysis = analyse(document, schema, after=stored[-1] if stored else after, limit=0)
            if not (lost := analysis.first_lost()):
                stored.append(analysis)
                break
            left_out += [document.records[number] for number in sorted(lost)]
            rest = (record for number, record in enumerate(document.records) if number not in lost)
            document = Document.of(rest, document.name)
        return Document.of(left_out, document.name)

    # The release has run often, so a value that came before its definition is there by now.
    for left_out in [store(document) for document in documents]:
        store(left_out)
    if documents and not stored:
        names = shorten(", ".join(document.name for document in documents), 300)
        raise Code.USAGE.error(
            f"the previous release holds no metadata: DataHub would store no record of {names}."
            " `gms-gate check` on that release gives the reasons"
        )
    return stored


def left_out_note(documents: Sequence[Document], stored: Sequence[Analysis]) -> str | None:
    """Say how many records `stored_of` has left out of the documents, if any."""
    records = sum(document.count for document in documents)
    if not (left_out := records - sum(analysis.document.count for analysis in stored)):
        return None
    return (
        f"{plural(left_out, 'record')} left out of the previous release, which has {records:,}:"
        " DataHub would have lost or refused each. `gms-gate check` on that release gives the reasons."
    )
