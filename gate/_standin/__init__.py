"""A small HTTP server that behaves as DataHub v1.7.0's GMS is known to.

It uses the standard library and relative imports only, so this folder runs alone on a bare Python.
"""

from .index import SETTLE_SECONDS, Edge
from .proposals import Proposal
from .server import StandIn
from .store import Change, Row
from .wire import Request, Response

__all__ = ["SETTLE_SECONDS", "Change", "Edge", "Proposal", "Request", "Response", "Row", "StandIn"]
