"""The two modes in which the model runs: it acts as the server, or it predicts what a server will do.

The stand-in needs the first. `check` needs the second, which differs in two ways.

A fault drops only its own write. A real server would refuse the whole request or lose the whole batch, and
that would hide the faults that come later in the file.

The speed of the consumer is unknown. A real consumer's batch is one Kafka poll, not one request, and
validators and hooks see only what earlier batches stored. So a rule that reads the store is run twice: as if
no request of the file had been consumed yet, and as if all earlier ones had. A fault in both cases is
certain, which makes it an error. A fault in one case only is uncertain: it becomes a warning, and the write
is kept. The same goes for a fault that needs a request to be split between two batches.

For example, a structured property's definition and its value in one request are an error, and the value in a
later request is a warning.
"""

from collections.abc import Container
from dataclasses import dataclass

from gate.model.server.store import Store


@dataclass(frozen=True)
class Serve:
    """Act as the server does: a fault also drops the writes that share its request or its batch."""


@dataclass(frozen=True)
class Predict:
    """Find every fault of a file, whatever the timing: a fault drops only its own write."""

    initial_store: Store  # what was stored before the file's first request
    urns_with_browse_paths: Container[str]  # the entities whose `browsePathsV2` the file writes


Mode = Serve | Predict
