"""What a release does to a catalog that the release before it, and people, have filled."""

from gate.checks.upgrade.comparison import UpgradeComparison

__all__ = ["UpgradeComparison"]
