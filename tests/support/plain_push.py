"""A pushing producer that speaks plain HTTP, so that it needs no SDK. Fill in its `urn` and its `body`."""

SCRIPT = """
import json, os, sys, time, urllib.parse, urllib.request

URN = {urn!r}

def call(path, body=None):
    request = urllib.request.Request(sys.argv[1] + path, body and json.dumps(body).encode())
    return json.load(urllib.request.urlopen(request))

def read(aspect):
    [value] = call(f"/aspects/{{urllib.parse.quote(URN)}}?aspect={{aspect}}&version=0")["aspect"].values()
    return value

def write(aspect, value, urn=URN, wait=True):
    proposal = dict(entityType=urn.split(":")[2], entityUrn=urn, changeType="UPSERT", aspectName=aspect)
    proposal["aspect"] = dict(value=json.dumps(value), contentType="application/json")
    call("/aspects?action=ingestProposal", {{"proposal": proposal, "async": str(not wait).lower()}})

def patch(aspect, operations):
    proposal = dict(entityType="dataset", entityUrn=URN, changeType="PATCH", aspectName=aspect)
    proposal["aspect"] = dict(value=json.dumps(operations), contentType="application/json-patch+json")
    call("/aspects?action=ingestProposal", {{"proposal": proposal, "async": "false"}})

assert os.environ["DATAHUB_GMS_URL"] == sys.argv[1]
{body}
"""
