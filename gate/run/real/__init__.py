"""Runs tests and pushes on DataHub itself.

Start reading at `gms`, which joins the parts for `serve --real` and the pytest fixture:

    stack    a Compose stack that one process owns, and can empty
    lending  lends that stack to other processes, one at a time
    front    the address that a producer is given; it passes HTTP on unchanged, and notes it
    push     turns the noted requests into findings, by reading the server back

The docstrings of `front` and `push` name the modules behind them, and `reset` does the emptying for `stack`.
Under `run`, `producer` takes the place of `gms`, and `repetition` compares what its two pushes stored.
"""
