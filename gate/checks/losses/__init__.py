"""Finds what DataHub would refuse or lose of a producer's metadata, and what it must show afterwards.

Start reading at `analyse` in analysis.py. It ingests the files into the model of the server, and then
ingests them a second time, which is called the replay.

    ingestion.py       Runs the model, and groups the writes by the aspect that they write.
    collector.py       Gathers the findings of an ingestion from the next three modules, and from advice/.
    fault_findings.py  Turns what the model refused into findings.
    patch_paths.py     Recognises writes that cannot be verified, and mistakes in the paths of patches.
    lost_values.py     Finds values that the model accepted, and still does not have in the end.
    stated.py          Reads from the writes alone, without the model, which values they state.
    survival.py        Decides whether a stated value survives in the final one, with elements.py.
    forecast.py        Works out what reading a real DataHub back must find, with edges.py.
    expected.py        Represents that state, and compares what was read back with it.
    as_stated.py       Works out that state from the writes alone, where the model cannot be relied on.
    accepted.py        Adjusts what a run sends and expects to the losses that a baseline accepts.
    other_releases.py  Leaves to the read-back, on any release but v1.7.0, what rests on the model's rules.
    rewrites.py        Lists the changes that the server may make to a value without losing anything.
    sources.py         Maps the records of an ingestion to their files and lines.

Nothing here does I/O. It may import `gate.checks.advice`, `gate.model`, `gate.findings`,
`gate.finding_policy`, `gate.text` and `gate.values`.
"""
