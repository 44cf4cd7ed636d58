"""Copies files out of a commit of the user's git repository, which is only ever read.

The copy is a repository of its own that borrows the user's objects. So it has none of their hooks, filters
or settings, and unlike `git archive` it does not heed `export-ignore`.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gate.findings import Code, GateError
from gate.host import process
from gate.text import sha256

_SECONDS = 600
_OUTPUT_LIMIT = 2**28
# Git sets these for a hook. They would tie every command to the index and the folder of that hook.
_HOOK_VARIABLE = re.compile(
    r"GIT_(DIR|WORK_TREE|IMPLICIT_WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR|OBJECT_DIRECTORY|SHALLOW_FILE)"
)
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
_LINK, _SUBMODULE = "120000", "160000"  # modes in a tree
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\n")
_MAX_POINTER_BYTES = 1024


@dataclass(frozen=True)
class Commit:
    """A commit of the repository whose working tree is at `root`."""

    root: Path
    ref: str  # as the user wrote it
    id: str

    @classmethod
    def find(cls, ref: str) -> "Commit":
        """Return the commit that `ref` names in the current folder's repository, or raise a usage error.

        As in `git checkout`, `main...` stands for the commit at which HEAD branched off from `main`.
        """
        if not ref or ref.startswith(("-", "^")):
            raise Code.USAGE.error(f"`git:{ref}` names no commit; write a branch or a tag, as in `git:main`")
        if not shutil.which("git"):
            raise Code.USAGE.error(f"`git:{ref}` needs git, which is not on PATH; install it")
        top = _run_git(Path.cwd(), "rev-parse", "--show-toplevel")
        if not top.ok:
            raise Code.USAGE.error(f"`git:{ref}` needs a git repository in this folder", output=top.tail)
        root = Path(top.stdout.removesuffix("\n")).resolve()
        found = _run_git(root, "rev-parse", "--verify", "--quiet", f"{ref.removesuffix('...')}^{{commit}}")
        if found.ok and ref.endswith("..."):
            found = _run_git(root, "merge-base", found.stdout.strip(), "HEAD")
        if not found.ok:
            raise _unknown_ref_error(root, ref)
        return cls(root, ref, found.stdout.strip())

    def __str__(self) -> str:
        return f"git:{self.ref}"

    def describe(self) -> str:
        """Return a sentence that identifies the commit, and another if the current branch lacks it."""
        text = f"The previous release is {self}, commit {self.id[:12]}."
        is_ahead = _run_git(self.root, "merge-base", "--is-ancestor", self.id, "HEAD").status == 1
        if is_ahead and not _is_shallow(self.root):
            text += (
                " This branch does not contain it, so what it has gained counts as lost here;"
                f" `{self}...` is the commit at which the two parted."
            )
        return text

    def relative(self, path: Path) -> Path:
        """Return a path or a glob as seen from the repository's root. Raise if it lies outside."""
        absolute = Path(os.path.abspath(path))  # noqa: PTH100 (a link in the repository keeps its name)
        for ancestor in reversed([absolute, *absolute.parents]):
            if ancestor.resolve().is_relative_to(self.root):
                return ancestor.resolve().relative_to(self.root) / absolute.relative_to(ancestor)
        raise Code.USAGE.error(f"{path} lies outside the repository {self.root}, so {self} does not have it")

    def name_of(self, relative: Path) -> str:
        """Return the name of one of the commit's files, such as `git:main:tests/a.json`."""
        return f"{self}:{relative.as_posix()}"

    def find_renames(self) -> dict[Path, Path]:
        """Map each file that git knows to have been renamed since this commit to the path that it had."""
        flags = ("--cached", "--find-renames", "--diff-filter=R", "--name-status", "-z")
        fields = _run_git(self.root, "diff-index", *flags, self.id, "--").stdout.split("\0")
        return {Path(new): Path(old) for old, new in zip(fields[1::3], fields[2::3], strict=False)}

    def find_deleted(self) -> list[Path]:
        """Return the commit's files that git no longer tracks at their paths, which start at the root."""
        flags = ("--cached", "--no-renames", "--diff-filter=D", "--name-only", "-z")
        names = _run_git(self.root, "diff-index", *flags, self.id, "--").stdout.split("\0")
        return [Path(name) for name in names if name]

    def find_ignored(self, paths: Iterable[Path]) -> set[Path]:
        """Return those of these paths, which start at the root, that git ignores and does not track."""
        listed = "".join(f"./{path}\0" for path in paths)
        done = _run_git(self.root, "check-ignore", "-z", "--stdin", stdin=listed)
        return {Path(name) for name in done.stdout.split("\0") if name}

    def copy_to(self, folder: Path, paths: Collection[Path] = (Path(),)) -> dict[Path, str]:
        """Write the commit's files at and below `paths` into a new folder, with what their links lead to.

        Return the paths whose content this clone lacks, each with a sentence that says how to get it. Those
        are files in Git LFS, which stay pointers, and submodules, which stay empty.
        """
        self._create_repository(folder)
        entries = {}
        for line in _read_git(self.root, "ls-tree", "-r", "-z", self.id).split("\0")[:-1]:
            facts, _, name = line.partition("\t")
            mode, _, object_id = facts.split()
            entries[name] = mode, object_id
        lacking: dict[Path, str] = {}
        while paths:
            taken = {name: entries.pop(name) for name in _select(entries, paths)}
            self._write_files(
                folder, {name: entry[1] for name, entry in taken.items() if entry[0] != _SUBMODULE}
            )
            paths = []
            for name, (mode, object_id) in taken.items():
                if mode == _LINK:
                    paths += self._redirect_link(folder, Path(name))
                elif mode == _SUBMODULE:
                    lacking |= self._copy_submodule(folder, Path(name), object_id)
                else:
                    lacking |= self._replace_lfs_pointer(folder, Path(name))
        return lacking

    def _create_repository(self, folder: Path) -> None:
        """Create a repository at this commit, with the history and the tags from which versions are made."""
        folder.mkdir(parents=True, exist_ok=True)
        object_format = ["--object-format=sha256"] if len(self.id) == 64 else []
        _read_git(folder, "init", "--quiet", "--template=", *object_format, isolated=True)
        own = folder / ".git"
        theirs = _find_git_folder(self.root)
        (own / "objects/info/alternates").write_bytes(bytes(theirs / "objects") + b"\n")
        if (theirs / "shallow").exists():
            shutil.copyfile(theirs / "shallow", own / "shallow")
        tags = _read_git(self.root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (own / "packed-refs").write_bytes(tags.encode())
        (own / "HEAD").write_text(f"{self.id}\n")

    def _write_files(self, folder: Path, object_ids: dict[str, str]) -> None:
        """Write these files of the commit, which are given by name, into the copy."""
        # A partial clone downloads an object when it is first asked for, which the copy could not do.
        _read_git(
            self.root, "cat-file", "--batch-check", stdin="".join(map("{}\n".format, object_ids.values()))
        )
        if not (folder / ".git/index").exists():
            _read_git(folder, "read-tree", self.id, isolated=True)
        names = "".join(f"{name}\0" for name in object_ids)
        _read_git(folder, "checkout-index", "--force", "--index", "-z", "--stdin", stdin=names, isolated=True)

    def _redirect_link(self, folder: Path, name: Path) -> list[Path]:
        """Make a copied link lead where it would in the working tree. Return its target, if in the commit."""
        link = folder / name
        written = link.readlink()
        target = Path(os.path.normpath(self.root / name.parent / written))
        is_inside = target.is_relative_to(self.root)
        if written.is_absolute() or not is_inside:
            link.unlink()
            link.symlink_to(folder / target.relative_to(self.root) if is_inside else target)
        return [target.relative_to(self.root)] if is_inside else []

    def _copy_submodule(self, folder: Path, name: Path, commit_id: str) -> dict[Path, str]:
        """Copy a submodule as this commit pins it, and return what is lacking, as `copy_to` does."""
        checkout = self.root / name
        (folder / name).mkdir(parents=True, exist_ok=True)
        if checkout.is_dir() and not any(checkout.iterdir()):
            return {}  # It is not checked out, so today's release is without it too.
        if not (checkout / ".git").exists() or not _run_git(checkout, "cat-file", "-e", commit_id).ok:
            cure = f"check it out, and run `git fetch origin {commit_id}` in it"
            return {name: f"{self.name_of(name)} is a submodule whose commit this clone lacks; {cure}"}
        lacking = Commit(checkout.resolve(), commit_id, commit_id).copy_to(folder / name)
        return {name / path: f"in the submodule {name}, {text}" for path, text in lacking.items()}

    def _replace_lfs_pointer(self, folder: Path, name: Path) -> dict[Path, str]:
        """If a copied file is a pointer of Git LFS, give it its content, or return it as lacking."""
        file = folder / name
        pointer = _LFS_POINTER.match(file.read_bytes()) if file.stat().st_size < _MAX_POINTER_BYTES else None
        if not pointer:
            return {}
        digest = pointer[1].decode()
        stored = _find_git_folder(self.root) / "lfs/objects" / digest[:2] / digest[2:4] / digest
        for candidate in (stored, self.root / name):
            if candidate.is_file() and sha256(candidate.read_bytes()) == digest:
                shutil.copyfile(candidate, file)
                return {}
        cure = f"run `git lfs fetch origin {self.id}`"
        return {name: f"{self.name_of(name)} is in Git LFS, and this clone lacks its content; {cure}"}


def _select(names: Iterable[str], paths: Collection[Path]) -> list[str]:
    """Return the names that lie at or below one of the paths, or are a link or a submodule above one."""
    if Path() in paths:
        return list(names)
    below = tuple(f"{path}/" for path in paths)
    at_or_above = {str(ancestor) for path in paths for ancestor in (path, *path.parents)}
    return [name for name in names if name in at_or_above or name.startswith(below)]


def _unknown_ref_error(root: Path, ref: str) -> GateError:
    """Build the error for a ref that names no commit, with the cure that fits the clone."""
    if _is_shallow(root):
        cure = (
            "this clone is shallow, so give actions/checkout `fetch-depth: 0`, or run"
            " `git fetch --unshallow --tags origin '+refs/heads/*:refs/remotes/origin/*'`"
        )
    else:
        cure = "run `git fetch`, or take a name that `git branch --all` or `git tag` lists"
    return Code.USAGE.error(f"`git:{ref}` names no commit of this repository; {cure}")


def _is_shallow(root: Path) -> bool:
    return (_find_git_folder(root) / "shallow").exists()


def _find_git_folder(root: Path) -> Path:
    """Return the folder that holds a repository's objects, which a linked worktree shares."""
    return root / _read_git(root, "rev-parse", "--git-common-dir").removesuffix("\n")


def _read_git(folder: Path, *arguments: str, stdin: str = "", isolated: bool = False) -> str:
    """Return what a git command prints, or raise if it fails."""
    done = _run_git(folder, *arguments, stdin=stdin, isolated=isolated)
    if not done.ok:
        raise Code.MACHINE_ERROR.error(f"`git {arguments[0]}` {done.outcome}", output=done.tail)
    return done.stdout


def _run_git(folder: Path, *arguments: str, stdin: str = "", isolated: bool = False) -> process.Finished:
    """Run git in a folder without any hook. With `isolated`, none of the user's settings apply either."""
    env = {name: value for name, value in os.environ.items() if not _HOOK_VARIABLE.fullmatch(name)}
    if isolated:
        env = {name: value for name, value in env.items() if not name.startswith(("GIT_", "XDG_"))}
        env |= {"HOME": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    command: Sequence[str] = ["git", *_NO_HOOKS, *arguments]
    return process.run(command, env=env, cwd=folder, seconds=_SECONDS, stdin=stdin, limit=_OUTPUT_LIMIT)
