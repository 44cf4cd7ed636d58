"""What a step is handed: the plan, the run's resources, and the values of the steps before it."""

from collections import ChainMap
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from gate.host.background import run_in_background, wait_for_result
from gate.host.redaction import Redactor
from gate.host.workspace import Workspace
from gate.profile import Variant
from gate.run.plan import Plan
from gate.step import Step

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    """The whole run, or one variant's view of it, which also sees the whole run's values."""

    plan: Plan
    workspace: Workspace
    redactor: Redactor
    cleanup: ExitStack  # closed after the last step, whatever happened
    selected: Variant | None = None
    values: ChainMap[Callable[..., Any], Any] = field(default_factory=ChainMap)

    @property
    def variant(self) -> Variant:
        assert self.selected, "only the steps of a variant have one"
        return self.selected

    def of(self, variant: Variant) -> "Run":
        return replace(self, selected=variant, values=self.values.new_child())

    def __getitem__(self, step: Callable[["Run", Step], T]) -> T:
        """What an earlier step returned."""
        return cast(T, self.values[step])

    def get(self, work: Callable[..., T]) -> T | None:
        """What a step or a part returned, or None if it has not."""
        value = self.values.get(work)
        if isinstance(value, Future):
            value = value.result() if value.done() and not value.exception() else None
        return cast(T | None, value)

    def begin(self, part: Callable[["Run"], object]) -> None:
        """Starts work in the background, for a later step to `need`."""
        self.values[part] = self.cleanup.enter_context(run_in_background(lambda: part(self)))

    def need(self, part: Callable[["Run"], T], meanwhile: Callable[[], None] = lambda: None) -> T:
        """The value of work that is no step of its own. It is done once: now, unless it was begun."""
        if part not in self.values:
            self.values[part] = part(self)
        value = self.values[part]
        return cast(T, wait_for_result(value, meanwhile) if isinstance(value, Future) else value)
