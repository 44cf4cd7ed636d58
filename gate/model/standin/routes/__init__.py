"""Every route that the stand-in answers. Any other request gets HTTP 501.

To add a route, write one function in the module for its kind: `reads` (Rest.li), `openapi_reads`, `writes`,
`deletes`, `searches`, `relationships`, `runs`, `traces`, or `operations` (about the server itself). OpenAPI's
routes for one aspect are in `openapi_aspects`, and its older versions in `openapi_v2` and `openapi_typed`.

    class _ExistsBody(Arguments):
        urn: str
        include_soft_delete: bool = True  # `includeSoftDelete` on the wire

    @route("POST /entities?action=exists")
    def entity_exists(service: Service, request: Request) -> object:
        asked = parse_body(request, _ExistsBody)
        require_urn(asked.urn)
        is_hidden = not asked.include_soft_delete and service.gms.store.is_removed(asked.urn)
        return {"value": bool(service.gms.store.rows(asked.urn)) and not is_hidden}

1. Name the method, the path and any Rest.li action in `@route`, from `table`. Each `{name}` in the path
   becomes one more positional argument, already percent-decoded.
2. Declare every argument that the route understands in a subclass of `Arguments`, and read it with
   `parse_query` or `parse_body`. All three are in `gate.model.standin.arguments`. Others then get a 501.
3. Return a value to send as JSON, or a `Response`. Raise `HttpError` where GMS refuses, and `NotModelled`
   where its answer is unknown: never guess. All three are in `gate.model.standin.wire`.
4. The function runs with `service.lock` held. Give aspects to a client through `service.read`, and store
   them through `service.write`, so that the findings know of it. `common` has helpers for URNs and envelopes.
5. Give `writes=True` if the route changes metadata, so that its failure is reported as a refused write.
   Give `waits=False` if it must not first wait for the queued writes, as an asynchronous write must not.
   List a POST that only reads in `table._READING_ACTIONS` or `table._READING_PATHS`, if it is not there.
6. Add a new module to the import below, which registers its routes. Test the route in tests/model/standin
   with the `gms` fixture, and list it with the stand-in's other routes in the manual.

A GraphQL operation is no route: see `gate.model.standin.graphql`. Routes may import all of the stand-in
except `server` and `listener`.
"""

from gate.model.standin.routes import (  # noqa: F401
    deletes,
    openapi_aspects,
    openapi_reads,
    openapi_typed,
    openapi_v2,
    operations,
    reads,
    relationships,
    runs,
    searches,
    traces,
    writes,
)
from gate.model.standin.routes.table import describe, find, may_write

__all__ = ["describe", "find", "may_write"]
