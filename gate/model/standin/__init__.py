"""The model of DataHub's server behind HTTP. It has no rule of its own about what is stored."""

from gate.model.standin.server import StandIn
from gate.model.standin.wire import Received, Request, Response

__all__ = ["SETTLE_SECONDS", "Received", "Request", "Response", "StandIn"]

SETTLE_SECONDS = 0.0  # a lag of zero means that everything is indexed
