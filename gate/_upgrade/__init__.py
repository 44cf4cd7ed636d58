"""What a release does to a catalog that the release before it, and people, have filled."""

from gate._upgrade.comparison import Comparison

__all__ = ["Comparison"]
