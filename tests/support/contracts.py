"""Build small contracts, and the metadata to check against them."""

import json
from datetime import datetime, timezone
from pathlib import Path

from gate.checks.contracts.catalog import ContractCatalog
from gate.checks.contracts.loading import parse_file
from gate.checks.contracts.rules import check_contracts
from tests.support.records import proposal

URN = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,PROD)"
OTHER = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.refunds,PROD)"
NOW = datetime(2026, 3, 1, 12, tzinfo=timezone.utc)
HEAD = "apiVersion: v3.1.0\nkind: DataContract\nid: orders\nversion: 1.0.0\nstatus: active\n"
STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}


def binding(urn=URN):
    return {"customProperties": [{"property": "datahubUrn", "value": urn}]}


def contract(*properties, table=None, **keys):
    head = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": "orders",
        "version": "1",
        "status": "active",
    }
    schema = [{"name": "orders", "properties": list(properties), **(table or {})}]
    return head | binding() | {"schema": schema} | keys


def field(path, kind="String", native="text", tags=(), **keys):
    typed = {"type": {"type": {f"com.linkedin.schema.{kind}Type": {}}}, "nativeDataType": native}
    return {"fieldPath": path, **typed, **({"globalTags": tagged(*tags)} if tags else {}), **keys}


def tagged(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def schema(*fields, **keys):
    rest = {"schemaName": "orders", "platform": "urn:li:dataPlatform:postgres", "version": 0, "hash": ""}
    raw = {"platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}}}
    return {"fields": list(fields), **rest, **raw, **keys}


def owned(*owners):
    return {"owners": [{"owner": f"urn:li:{owner}", "type": "TECHNICAL_OWNER"} for owner in owners]}


def records(urn=URN, **aspects):
    return [proposal(urn, name, value) for name, value in aspects.items()]


def check_contract(body, *fields, urn=URN, aspects=None, series=None, **points):
    """Check a contract against a catalog. Return each rule's status by its name, and the findings."""
    file = parse_file(Path("orders.yaml"), json.dumps(body, indent=1).encode(), None)
    assert not file.findings
    given = {"schemaMetadata": schema(*fields)} | (aspects or {})
    catalog = ContractCatalog(
        {key if isinstance(key, tuple) else (urn, key): value for key, value in given.items()},
        {(urn, name): values for name, values in points.items()} | (series or {}),
    )
    findings, checks = check_contracts(file.contracts, catalog, NOW)
    assert len({(check.urn, check.name) for check in checks}) == len(checks)
    errors = [finding for finding in findings if finding.severity == "error"]
    assert bool(errors) == any(check.status == "failed" for check in checks)
    assert len(findings) - len(errors) == sum(check.status == "not-measured" for check in checks)
    rules = {
        check.name.partition("/")[2] + (" other" if check.urn == OTHER else ""): check for check in checks
    }
    return {name: check.status for name, check in rules.items()}, findings
