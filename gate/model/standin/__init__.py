"""The stand-in: the model of DataHub's server behind HTTP. It has no rule of its own about what is stored.

Start reading at `server.StandIn.respond`, which takes one request from start to end.

- `wire` defines requests, responses and HTTP errors, and `listener` moves them over sockets.
- `routes` has one function for each URL; its docstring says how to add one. `arguments` parses their input.
- `service` owns the model. It hands asynchronous writes to `consumers`, and keeps what happened in `traffic`
  (for the findings) and in `journal` (the server's log).
- `search`, `graphql`, `deletion`, `runs` and `typed_json` work out the answers that need more than a look-up.

It may import the rest of `gate.model` and the shared modules. The stand-in images run it with `python -S`,
without the gate's data files, and with only the packages that `import gate._standin` loads.
"""

from gate.model.standin.server import StandIn
from gate.model.standin.wire import Received, Request, Response

__all__ = ["SETTLE_SECONDS", "Received", "Request", "Response", "StandIn"]

# How long a reader must wait after the consumer lag reaches zero. By then the stand-in has indexed it all.
SETTLE_SECONDS = 0.0
