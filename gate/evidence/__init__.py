"""Decide a run's verdict, store the run as an evidence bundle, and read bundles back.

Read it in this order:

1. The verdict. `verdict.py` computes it from a run's summary, `target.py` says which DataHub the run met,
   `claims.py` what it does and does not prove, and `policy.py` how its settings differ from the
   specification's.
2. The bundle. `formats.py` defines what is stored, `writer.py` writes a bundle, and `bundle.py` opens one.
3. Verification. `verify.py` checks bundles offline, and `matrix.py` merges their verdicts.
4. `report/` shows a result on the console, in JUnit XML, on GitHub and as an HTML page.
5. `history/` follows each record across many bundles.

This package may import `gate.model`, `gate.host` and the shared modules.
"""
