"""Interprets the exchanges with a real server, by replaying them through the stand-in's own routes.

The real server's answer decides what a request did. The routes only say which writes it consists of.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from gate.checks.losses.as_stated import store_as_stated
from gate.checks.losses.ingestion import Ingestion, applied_writes
from gate.checks.losses.other_releases import holds_on_any_release
from gate.findings import Code, Finding, GateError
from gate.model.client.document import Document
from gate.model.client.sending import send
from gate.model.schema import urns
from gate.model.schema.proposal import Proposal
from gate.model.schema.types import Schema
from gate.model.server.faults import Fault, Reach
from gate.model.standin import arguments
from gate.run.real import calls, secrecy
from gate.run.real.exchanges import Exchange
from gate.run.real.ledger import Arrival, AspectChange, Ledger, list_writes
from gate.run.real.offline import Effects, OfflineStandIn
from gate.run.real.uninterpreted import UninterpretedWrites, may_be_queued
from gate.text import sha256, value_sha256
from gate.values import AspectKey, value_or_none


@dataclass
class FailedWrite:
    """A request that the server refused or did not answer."""

    finding: Finding  # what to report unless `faults` has the cause
    faults: list[Fault]  # why the model refuses it too, if it does
    writes: list[Proposal]
    status: int | None
    arrival: Arrival
    not_retried: set[Hashable]  # the fingerprints of its parts that no later request has got through
    may_have_written: bool


class PushReplay:
    """What a server that began empty was sent, what it acknowledged, and what the model makes of that."""

    def __init__(self, schema: Schema, *, rules_apply: bool) -> None:
        self.schema = schema
        self.rules_apply = rules_apply
        self.model = OfflineStandIn(schema)
        self.ledger = Ledger()
        self.uninterpreted = UninterpretedWrites()
        self.overruled: list[Fault] = []  # refusals by the model of what the server acknowledged
        self.unmodelled_writes: set[Proposal] = set()  # preloaded, although the model would drop them
        self.collateral: list[tuple[Finding, list[Proposal]]] = []  # each with the writes that it loses
        self.deleted_urns: set[str] = set()  # the entities that were hard-deleted at some time
        self.has_secrets = False
        self.write_count = 0  # requests that may write, and preloads
        self.drains = 0  # to be raised each time that the real consumers are seen to have drained
        self._retried_writes: set[Proposal] = set()  # refused, and still among the model's faults
        self._failures: dict[Hashable, FailedWrite] = {}  # by the fingerprints of all their parts
        self._failures_by_part: dict[Hashable, list[FailedWrite]] = {}
        self._last_write: Arrival | None = None

    @property
    def failures(self) -> list[FailedWrite]:
        """Return the refused and unanswered writes of which no retry has succeeded."""
        return [failure for failure in self._failures.values() if failure.not_retried]

    def add(self, exchanges: Iterable[Exchange]) -> None:
        """Interpret exchanges, which must come in the order in which the server answered them."""
        for exchange in exchanges:
            self._add_exchange(exchange)
        self.model.drain()
        if self._retried_writes:
            traffic = self.model.traffic
            traffic.faults = [fault for fault in traffic.faults if fault.culprit not in self._retried_writes]
            self._retried_writes = set()

    def _add_exchange(self, exchange: Exchange) -> None:
        """Interpret one exchange."""
        if not calls.may_write(exchange.request):
            self._add_read(exchange)
            return
        self.write_count += 1
        self.has_secrets = self.has_secrets or secrecy.may_hold_secrets(exchange.request)
        arrival = Arrival(self.write_count, exchange.began, exchange.ended, self.drains)
        outcome = calls.read_outcome(exchange)
        if outcome in ("refused", "unanswered"):
            self._add_failure(exchange, arrival)
        elif outcome == "acknowledged" and self._can_interpret(exchange):
            self._add_write(exchange, arrival)
        else:
            self.model.traffic.request_count += 1
            self._add_uninterpreted(exchange, arrival)
        self._last_write = arrival

    def add_preload(self, document: Document, allow: Collection[Code]) -> list[list[Proposal]]:
        """Take a metadata file as stored, and return the requests that store it.

        Raise GateError, and take nothing, if it is empty or has an error whose code is not in `allow`. On
        another release than the model's, the read-back has to find what only that release's rules forbid.
        """
        sending = send(document, self.schema)
        self.model.drain()
        trial = Ingestion.simulate(sending.requests, self.model.gms)
        faults = [fault for fault in trial.faults if self.rules_apply or holds_on_any_release(fault)]
        findings = sending.findings + [fault.finding() for fault in faults]
        if errors := [found for found in findings if found.severity == "error" and found.code not in allow]:
            raise GateError(document.place(secrecy.withhold(error)) for error in errors)
        if not trial.proposals:
            raise Code.NO_RECORDS.error("there is no metadata to preload", file=document.name)

        # The user has accepted that these are lost, wholly or in part, so nothing is expected of them.
        excused = {fault.culprit for fault in trial.faults if fault.code in allow or fault.silent}
        left_out = {write for write in trial.dropped if self.rules_apply or write in excused}
        self.write_count += 1
        arrival = Arrival(self.write_count, 0, 0, self.drains, file=document.name)
        for write in trial.proposals:
            if write in left_out:
                continue
            self.ledger.add((write.urn, write.aspect), AspectChange(write, arrival))
            self.has_secrets = self.has_secrets or secrecy.is_secret(write.urn, write.aspect)
            if write in trial.dropped:
                self.unmodelled_writes.add(write)
                store_as_stated(trial.server, write)
        for fault in faults:
            if fault.severity == "error" and fault.culprit not in left_out:
                self.ledger.forget((fault.culprit.urn, fault.culprit.aspect))
        self.model.adopt(trial.server)
        requests = ([write for write in request if write not in left_out] for request in sending.requests)
        return [request for request in requests if request]

    def _add_read(self, exchange: Exchange) -> None:
        """Remember which aspects a client has read, so that overwriting one later counts as deliberate.

        If the stand-in cannot answer the read, it counts for every aspect of each entity that it names.
        """
        request = exchange.request
        if exchange.status is None or calls.is_graphql(request):
            self.model.traffic.request_count += 1
            self.model.drain()
        elif self.model.apply(request).status in (200, 404):
            return
        if exchange.status != 200:
            return
        for urn in calls.pick_urns(
            [*calls.list_request_texts(request), *calls.list_json_strings(exchange.answer)]
        ):
            if entity := self.schema.entity(urns.entity_type(urn)):
                self.model.traffic.record_read(urn, self.ledger.entities.get(urn, {}).keys() & entity.aspects)

    def _can_interpret(self, exchange: Exchange) -> bool:
        """Return whether the stand-in can tell what a write stores. For GraphQL it does not always.

        A resolver may make up an id or a time, or encrypt a value, and on another release it may differ.
        """
        if not calls.is_graphql(exchange.request):
            return True
        if not self.rules_apply:
            return False
        self.model.drain()
        effects, trial = self.model.try_out(exchange.request)
        if effects.status != 200 or trial.mishaps or not effects.writes:
            return False
        texts = set(calls.list_request_texts(exchange.request))
        return all(_is_determined_by_request(write, texts, exchange.request.body) for write in effects.writes)

    def _add_write(self, exchange: Exchange, arrival: Arrival) -> None:
        """Apply an acknowledged request to the model, and enter its writes and deletions into the ledger."""
        effects = self.model.apply(exchange.request)
        arrival = replace(arrival, queued=effects.queued)
        self.overruled += effects.overruled
        # These routes find what to change through the index, which lags behind the writes.
        action = arguments.get_action(exchange.request)
        uses_index = action in ("rollback", "deleteAll", "deleteReferences") or bool(effects.removed)
        may_be_unindexed = self._last_write is not None and self._last_write.drains == self.drains
        self._enter_removals(effects, arrival, may_be_unindexed, by_run=action in ("rollback", "deleteAll"))
        for write in effects.writes:
            key = write.urn, write.aspect
            is_derived = uses_index or key in effects.read_first
            self.ledger.add(key, AspectChange(write, arrival, is_derived, uses_index and may_be_unindexed))
        if not (effects.writes or effects.collateral):
            self._note_possible_deletion(exchange, arrival)
        if effects.status >= 400 and not (effects.writes and effects.status == exchange.status):
            self._add_uninterpreted(exchange, arrival)
        else:
            self._note_retry(exchange, effects.writes)

    def _enter_removals(
        self, effects: Effects, arrival: Arrival, may_be_unindexed: bool, by_run: bool
    ) -> None:
        """Enter into the ledger what a request hard-deleted, or rolled back to an earlier value."""
        store = self.model.gms.store
        self.deleted_urns.update(urn for urn, _ in effects.removed if not store.rows(urn))
        unasked = self._note_collateral(effects)
        for key in dict.fromkeys(effects.removed):
            if key in unasked:
                continue
            # A queued write to any aspect creates a deleted entity again.
            may_return = not store.rows(key[0]) and self.ledger.has_queued_write(key[0], arrival)
            depends_on_timing = may_return or (by_run and may_be_unindexed)
            self.ledger.add(key, AspectChange(None, arrival, is_timing_dependent=depends_on_timing))
            row = store.row(*key)
            for write in applied_writes(row) if row else ():
                if write not in effects.writes:
                    self.ledger.add(key, AspectChange(write, arrival, True, depends_on_timing))
        deletion = AspectChange(None, arrival, is_timing_dependent=may_be_unindexed)
        for point in effects.removed_points:
            if (point.proposal.urn, point.proposal.aspect) not in unasked:
                self.ledger.deleted_points |= {version.proposal: deletion for version in point.history()}

    def _note_collateral(self, effects: Effects) -> set[AspectKey]:
        """Return the aspects that the model deletes although the request did not ask for it.

        They stay expected, and the model's finding is kept as the cause in case they are gone.
        """
        unasked: set[AspectKey] = set()
        for finding in effects.collateral:
            named = finding.urn or "", finding.aspect or ""
            # The finding names either a series that loses points, or the one aspect that was meant.
            keys = set(effects.removed) - {named} if effects.removed else {named}
            changes = (self.ledger.entities.get(urn, {}).get(name, ()) for urn, name in keys)
            self.collateral.append((finding, list_writes(chain.from_iterable(changes))))
            unasked |= keys
        return unasked

    def _note_possible_deletion(self, exchange: Exchange, arrival: Arrival) -> None:
        """Note that a delete may have removed what the model had lost and the server had kept."""
        store = self.model.gms.store
        for urn in calls.list_request_texts(exchange.request):
            for name, changes in self.ledger.entities.get(urn, {}).items():
                aspect = self.schema.aspects.get(name)
                if changes[-1].write and not store.row(urn, name) and not (aspect and aspect.timeseries):
                    self.uninterpreted.note_aspects([(urn, name)], arrival)

    def _add_uninterpreted(self, exchange: Exchange, arrival: Arrival) -> None:
        """Count an acknowledged request whose effect is unknown."""
        self.uninterpreted.add(exchange, replace(arrival, queued=may_be_queued(exchange)))
        self._note_retry(exchange, ())

    def _add_failure(self, exchange: Exchange, arrival: Arrival) -> None:
        """Remember a refused or unanswered write, with the model's reason if it would refuse it too."""
        effects, trial = self.model.try_out(exchange.request)
        if effects.status < 400 and self.model.consumers.batches:
            self.model.drain()  # The real consumers may have got further than the model's.
            effects, trial = self.model.try_out(exchange.request)
        refusals = [fault for fault in trial.faults if fault.reach is Reach.REQUEST]
        if effects.writes and not refusals and effects.status == exchange.status == 500:
            self._add_write(exchange, arrival)  # This route stores its writes, and then fails to answer.
            return
        self.model.traffic.request_count += 1
        writes = [] if calls.is_graphql(exchange.request) else effects.writes
        parts = frozenset(_fingerprint(exchange, writes))
        earlier = self._failures.get(parts)
        if earlier and earlier.not_retried == parts:  # A client that retries repeats the request.
            return
        # Nothing is written if the front or a validator refuses a request. Otherwise a part may be.
        may_have_written = not exchange.refusal and not 300 <= (exchange.status or 0) < 500
        if may_have_written and not writes and not _has_no_data(exchange):
            self.uninterpreted.note_reach(exchange, replace(arrival, queued=may_be_queued(exchange)))
        faults = [replace(fault, status=exchange.status) for fault in refusals if exchange.status and writes]
        finding = _describe_failure(exchange)
        failure = FailedWrite(finding, faults, writes, exchange.status, arrival, set(parts), may_have_written)
        self._failures[parts] = failure
        for part in parts:
            self._failures_by_part.setdefault(part, []).append(failure)
        self._record_refused_writes(failure, queued=effects.queued)

    def _record_refused_writes(self, failure: FailedWrite, *, queued: bool) -> None:
        """Add a failed request's proposals to the model's traffic, so that they get their record numbers."""
        if failure.writes:
            traffic = self.model.traffic
            traffic.assign_numbers(failure.writes)
            traffic.record_write(failure.writes, self.model.new_trace_id(), queued=queued)
            first = failure.writes[0]
            failure.finding = replace(
                failure.finding, record=first.record, urn=first.urn or None, aspect=first.aspect or None
            )
            unexplained_fault = Fault(
                failure.finding.code, failure.finding.message, first, Reach.REQUEST, failure.writes
            )
            traffic.faults += failure.faults or [unexplained_fault]

    def _note_retry(self, exchange: Exchange, writes: Sequence[Proposal]) -> None:
        """Withdraw the failures of what an acknowledged request has sent again."""
        if not self._failures_by_part:
            return
        for part in (*_fingerprint(exchange, writes), *_fingerprint(exchange, ())):
            for failure in self._failures_by_part.pop(part, ()):
                failure.not_retried.discard(part)
                if not failure.not_retried:
                    self._retried_writes.update(failure.writes)


def _fingerprint(exchange: Exchange, writes: Sequence[Proposal]) -> Iterable[Hashable]:
    """Return what a retry has in common with a request: each proposal's content, or else its bytes."""
    if not writes:
        request = exchange.request
        return [(request.method, request.path, request.query, sha256(request.body))]
    return [(write.urn, write.aspect, write.change_type, _digest(write.value)) for write in writes]


def _digest(value: object) -> str:
    """Return the hash of a proposal's payload, which need not be JSON."""
    return value_sha256(value if isinstance(value, dict | list) else repr(value))


def _has_no_data(exchange: Exchange) -> bool:
    """Return whether GraphQL answered a single mutation with errors alone, so that it has written nothing."""
    is_answered = exchange.status == 200 and calls.is_graphql(exchange.request)
    if not is_answered or len(calls.read_operation(exchange.request).fields) > 1:
        return False
    results = value_or_none(calls.decode_json(exchange.answer), "data")
    return not (isinstance(results, dict) and any(results.values()))


def _is_determined_by_request(write: Proposal, texts: Collection[str], body: bytes) -> bool:
    """Return whether a mutation's own arguments give a write's entity and, for a point, its time."""
    if secrecy.is_secret(write.urn, write.aspect):
        return False
    if write.urn not in texts and not all(part in texts for part in calls.split_urn(write.urn)):
        return False
    time = write.value.get("timestampMillis")
    return time is None or str(time).encode() in body


def _describe_failure(exchange: Exchange) -> Finding:
    """Return the finding for a refused or unanswered write, with the server's reason if that is safe."""
    call = calls.describe(exchange.request)
    if exchange.refusal:
        return Code.WRITE_REFUSED.finding(
            f"{call} did not reach DataHub: {exchange.refusal}",
            cure="Send the request in a form that can be passed on to DataHub.",
        )
    if exchange.status is None:
        return Code.WRITE_UNANSWERED.finding(f"{call} got no answer, so DataHub may have stored it or not")
    answer = "`errors`" if exchange.status == 200 else f"HTTP {exchange.status}"
    reason = secrecy.quote_reason(exchange.request, calls.read_reason(exchange))
    return Code.WRITE_REFUSED.finding(
        f"{call} was refused with {answer}",
        output=reason,
        cure="Mend the request by the reason that DataHub gives.",
    )
