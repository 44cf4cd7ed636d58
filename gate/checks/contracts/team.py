"""Read who a contract says its owners are."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from gate.checks.contracts.documents import Section
from gate.checks.contracts.standard import Problem
from gate.text import compact, shorten


def list_members(body: Mapping[str, Any]) -> list[Section]:
    """Return the members of a contract's team.

    Before ODCS 3.1.0 the team was a bare list, which is still valid.
    """
    team = body.get("team", [])
    return list(team if isinstance(team, list) else team.get("members", ()))


def is_current_owner(member: Mapping[str, Any], now: datetime) -> bool:
    """Return whether a member has an owner's role, and `now` lies between their `dateIn` and `dateOut`."""
    joined = parse_day(member.get("dateIn", "")) or date.min
    left = parse_day(member.get("dateOut", "")) or date.max
    return _has_owners_role(member) and joined <= now.date() < left


def find_date_problems(body: Section) -> Iterator[Problem]:
    """Yield a line number and a message for each `dateIn` or `dateOut` of an owner that is not a date.

    The standard's schema lets any text through, but these dates decide whether the owner's rule applies.
    """
    for member in filter(_has_owners_role, list_members(body)):
        for key in ("dateIn", "dateOut"):
            if member.get(key) and not parse_day(member[key]):
                shown = shorten(compact(member[key]), 80)
                yield member.line_of(key), f"an owner's `{key}` must be a date like 2026-03-01, not {shown}"


def _has_owners_role(member: Mapping[str, Any]) -> bool:
    """Return whether the member's role contains the word "owner", in any case."""
    return "owner" in member.get("role", "").lower()


def parse_day(text: str) -> date | None:
    """Return the day with which a text such as `2026-03-01T09:00` starts, or None."""
    with suppress(ValueError):
        return datetime.strptime(text[:10], "%Y-%m-%d").date()
    return None
