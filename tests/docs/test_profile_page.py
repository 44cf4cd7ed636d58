"""The reference page on profiles says what the schema and the code say."""

from gate.profile import DEADLINES, Checks, Producer, Variant
from tests.docs import profile_page


def test_the_page_of_keys_is_the_schemas_and_its_defaults_are_true():
    assert profile_page.PAGE.read_text() == profile_page.page(), "run `python -m tests.docs.profile_page`"
    actual = {
        "`[producer]`": vars(Producer()),
        "`[variants.NAME]`": vars(Variant("")),
        "`[checks]`": vars(Checks()),
    }
    for heading, values in (actual | {"`[deadlines]`": DEADLINES}).items():
        stated = {name: key.get("default") or None for name, key in profile_page.sections()[heading].items()}
        assert stated == {name: value or None for name, value in values.items() if name != "name"}
