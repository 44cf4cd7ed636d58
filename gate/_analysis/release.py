"""What a previous release has left in the catalog. `check` and a run both start from this."""

from collections.abc import Sequence

from gate._analysis.analysis import Analysis, analyse
from gate._files.document import Document
from gate._schema.types import Schema


def stored_of(documents: Sequence[Document], schema: Schema, after: Analysis | None) -> list[Analysis]:
    """Files that DataHub takes whole, in their order: the release, less the records that it would lose."""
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
    return stored
