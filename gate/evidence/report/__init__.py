"""Views of one result: console, JUnit, GitHub and HTML."""
