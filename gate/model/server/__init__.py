"""A model of what DataHub's server (GMS) does with a change proposal.

`check` runs a file through the model in memory, and the stand-in serves it over HTTP. The model does no I/O.
It may import gate.model.schema and the modules at the bottom of gate (findings, values and text). Start
reading at server.py. To add a rule about one aspect, read rules/__init__.py.

A write passes three stages, and only the first decides the HTTP answer:

1. The request stage (request.py) checks the URN, the aspect's name, the envelope and the size, and runs the
   aspect's validators. A fault refuses the whole request.
2. The consumer (consumer.py, writer.py, batch.py) checks the schema, applies patches and hooks, tests
   preconditions, adds the key and the default aspects, and stores the result. Most faults lose the batch.
3. The indexer (graph.py, timeseries.py, search.py) derives edges, files timeseries points and makes the
   writes that follow from a change. A fault leaves the value stored.

mode.py explains the two ways in which the stages run: as the server, or as a prediction for `check`.
built_in/ has the entities that the store holds from the start.

Entity types, aspects, fields, defaults and relationships come from the pinned SDK's schema. Everything else
follows the recordings in fixtures/recordings, and DataHub's source where no recording shows a detail. The
recorded server was built from a commit of the day of v1.7.0; it was not the official image.

The model has no races: what follows from a change is written after the batch that caused it. Authorization,
throttling and retention are not modelled. The read-back of `run` compares what is stored with what the file
says, so a wrong rule here cannot hide a loss.
"""
