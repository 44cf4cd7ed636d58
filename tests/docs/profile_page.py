"""The key tables of the profiles' page. `python -m tests.docs.profile_page` rewrites them from the schema."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/reference/profiles.md"
_LEAD = "An unknown key is an error.\n"


def sections():
    schema = json.loads((ROOT / "schemas/profile.schema.json").read_bytes())
    keys = schema["properties"]
    return {
        "Top level": {name: key for name, key in keys.items() if "title" in key},
        "`[producer]`": keys["producer"]["properties"],
        "`[variants.NAME]`": keys["variants"]["additionalProperties"]["properties"],
        "`[checks]`": keys["checks"]["properties"],
        "`[deadlines]`": keys["deadlines"]["properties"],
    }


def page():
    lines = [PAGE.read_text().partition(_LEAD)[0] + _LEAD.rstrip()]
    for heading, keys in sections().items():
        lines += ["", f"### {heading}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        for name, key in keys.items():
            default = f"`{json.dumps(key['default'])}`" if "default" in key else ""
            lines.append(f"| `{name}` | {default} | {key['title']} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
