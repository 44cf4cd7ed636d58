"""The offline checks: what DataHub would do with a producer's metadata, found out without a server.

Three subpackages are the core. They work on values in memory and do no I/O:

    losses/     Ingests the metadata into the model of the server, and reports what would be refused or lost.
                It also works out the state that a real DataHub must show afterwards.
    advice/     Warns of what DataHub stores without complaint, but the producer probably did not mean.
    upgrade/    Reports what a release does to a catalog that the previous release and people have filled.

The others apply that core to one kind of input each:

    lint/       Runs `gms-gate check`: finds and reads the files, and applies the settings and the baseline.
    contracts/  Checks the metadata against ODCS data contracts, and exports contracts from it.
    diff/       Compares what two files, or two evidence bundles, leave stored.
    push/       Checks the writes that a client sent to the stand-in, and records them as a file.

This package may import `gate.evidence`, `gate.model`, `gate.host` and the shared modules at the top of
`gate`. The three core subpackages may not import `gate.host`. Start reading at `analyse` in
losses/analysis.py.
"""
