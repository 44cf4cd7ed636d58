"""The consumer stage: what becomes of proposals after their request was answered."""

from .additions import default_aspects
from .errors import Invalid
from .journal import Journal
from .model import Model
from .proposals import Proposal
from .store import Change, Store, Transaction


def write_group(model: Model, store: Store, journal: Journal, proposals: list[Proposal]) -> list[Change]:
    transaction = Transaction(store)
    carried = {(each.urn, each.aspect.name) for each in proposals}
    for proposal in proposals:
        urn, entity_type, metadata = proposal.urn, proposal.entity_type, proposal.system_metadata
        if not transaction.row(urn, entity_type.key.name):
            _, key = model.key_of(urn)
            transaction.write(urn, entity_type.key, key, metadata)
            for name, value in default_aspects(urn, entity_type, key):
                if (urn, name) not in carried:
                    transaction.write(urn, model.aspects[name], value, metadata)
        if proposal.aspect is entity_type.key:
            continue
        try:
            value = model.conform(proposal.aspect, proposal.payload)
        except Invalid as error:
            raise Invalid(f"Failed to validate the {proposal}: {error}") from None
        old = transaction.row(urn, proposal.aspect.name)
        if old and old.value == value:
            transaction.touch(urn, proposal.aspect, old, metadata)
        else:
            transaction.write(urn, proposal.aspect, value, metadata)
    transaction.commit()
    return transaction.changes
