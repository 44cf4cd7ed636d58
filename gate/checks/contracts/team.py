"""Who a contract says its owners are."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from gate.checks.contracts.documents import Section
from gate.checks.contracts.standard import Problem
from gate.text import compact, shorten


def members(body: Mapping[str, Any]) -> list[Section]:
    """Before 3.1.0 the team was a bare list, which the standard still takes."""
    team = body.get("team", [])
    return list(team if isinstance(team, list) else team.get("members", ()))


def is_owner(member: Mapping[str, Any], now: datetime) -> bool:
    first, last = (day(member.get(key, "")) for key in ("dateIn", "dateOut"))
    return _has_owners_role(member) and (first or date.min) <= now.date() < (last or date.max)


def date_problems(body: Section) -> Iterator[Problem]:
    """The standard's schema lets any text through, and an owner's dates decide whether the rule applies."""
    for member in filter(_has_owners_role, members(body)):
        for key in ("dateIn", "dateOut"):
            if member.get(key) and not day(member[key]):
                shown = shorten(compact(member[key]), 80)
                yield member.line_of(key), f"an owner's `{key}` must be a date like 2026-03-01, not {shown}"


def _has_owners_role(member: Mapping[str, Any]) -> bool:
    return "owner" in member.get("role", "").lower()


def day(text: str) -> date | None:
    with suppress(ValueError):
        return datetime.strptime(text[:10], "%Y-%m-%d").date()
    return None
