"""Decide a run's verdict, store the run as an evidence bundle, and read bundles back.

Read it in this order:

1. The verdict. `verdict.py` computes it from a run's summary, `claims.py` says what it does and does not
   prove, and `policy.py` compares the run's settings with the specification's.
2. The bundle. `formats.py` defines what is stored, `writer.py` writes a bundle, and `bundle.py` opens one.
3. Verification. `verify.py` checks bundles offline and merges their verdicts.
4. `report/` shows a result on the console, in JUnit XML, on GitHub and as an HTML page.
5. `history/` follows each record across many bundles.

This package may import `gate.model`, `gate.host` and the shared modules.
"""
