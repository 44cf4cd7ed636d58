"""Git repositories for the tests of `--previous git:REF`."""

import os
import subprocess
from pathlib import Path


def git(*arguments):
    """Run git in the current folder, without the settings of whoever runs the tests."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    settings = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "protocol.file.allow=always",
    ]
    done = subprocess.run(["git", *settings, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_all():
    """Commit everything in the current folder, which becomes a repository on `main` if it is none."""
    if not Path(".git").exists():
        git("init", "--initial-branch=main")
    git("add", "--all")
    git("commit", "--allow-empty", "--message=change")


def read_tree():
    """Return the bytes and the time of every file below the current folder, git's own included."""
    files = (path for path in Path().rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
