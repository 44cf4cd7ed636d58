"""The one pipeline. The command, the Nox sessions and the public function only call it."""
