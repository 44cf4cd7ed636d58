"""Show one run's result: on the console, as JUnit XML, on GitHub Actions and as an HTML page.

Start with `wording.py`, which has the text that all the views share, and then `console.py`. The page is built
by `html.py` from `templates/`. Its lineage graph passes through `neighbourhood.py` (which edges to draw),
`labels.py` (what each box says), `layout.py` (where the boxes go) and `drawing.py` (the SVG coordinates).

This package may import `gate.model`, `gate.host` and the shared modules. `check` imports `console.py` and
`wording.py`, so those two must stay quick to import.
"""
