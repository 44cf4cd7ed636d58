from tests.support.bundle_shelf import generated, rehearsal, rerun, shelf

__all__ = ["generated", "rehearsal", "rerun", "shelf"]
