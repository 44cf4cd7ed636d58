"""Random histories of whole writes and patches, sound and unsound, each on one aspect of its own entity."""

from tests.support import records as r
from tests.support.records import STAMP, add, remove

SOURCE = "attribution\u241fsource"
NAMES = "abc"


def escaped(*steps):
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


def attributed(element, random):
    source = f"urn:li:dataHubAction:{random.choice('xy')}"
    return (
        element | {"attribution": STAMP | {"source": source, "sourceDetail": {}}}
        if random.random() < 0.3
        else element
    )


def tag(name, random):
    return attributed({"tag": f"urn:li:tag:{name}"}, random)


def owner(name, random):
    kind = random.choice(
        [{"type": "NONE"}, *({"type": "CUSTOM", "typeUrn": f"urn:li:ownershipType:{k}"} for k in "xy")]
    )
    return {"owner": f"urn:li:corpuser:{name}", **kind}


def upstream(name, random):
    return {"dataset": r.dataset(f"in/{name}"), "type": random.choice(["COPY", "VIEW"])}


def edge(name, random):
    return {"destinationUrn": r.dataset(name)}


def edited_column(name, random):
    return {"fieldPath": name, **random.choice([{"description": name}, {"globalTags": r.tag_list(name)}])}


def association(name, random):
    return attributed({"domain": f"urn:li:domain:{name}"}, random)


# For each aspect: an array, its elements, the template's keys, other keys, and the rest of a value.
ARRAYS = [
    ("globalTags", "tags", tag, ["tag"], [[SOURCE, "tag"], ["tag", SOURCE], []], {}),
    ("ownership", "owners", owner, ["owner", "type"], [["owner", "type", "typeUrn", SOURCE], ["owner"]], {}),
    (
        "glossaryTerms",
        "terms",
        lambda name, _: {"urn": f"urn:li:glossaryTerm:{name}"},
        ["urn"],
        [["urn", SOURCE]],
        {"auditStamp": STAMP},
    ),
    ("upstreamLineage", "upstreams", upstream, ["dataset"], [["dataset", "type"]], {}),
    (
        "dataJobInputOutput",
        "inputDatasetEdges",
        edge,
        ["destinationUrn"],
        [["destinationUrn"]],
        {"inputDatasets": [], "outputDatasets": []},
    ),
    ("editableSchemaMetadata", "editableSchemaFieldInfo", edited_column, ["fieldPath"], [["fieldPath"]], {}),
    (
        "datasetProperties",
        "tags",
        lambda name, _: name,
        [],
        [[]],
        {"name": "n", "customProperties": {"a": "0"}},
    ),
    ("domains", "domains", lambda name, _: f"urn:li:domain:{name}", [], [[]], {}),
    (
        "domains",
        "domainAssociations",
        association,
        None,
        [[SOURCE, "domain"], ["domain", SOURCE]],
        {"domains": []},
    ),
]


class History:
    def __init__(self, number, random, names=NAMES, true_keys=False):
        """With `true_keys`, no path gives other keys than its element has."""
        self._true_keys = true_keys
        self._random, self._names = random, names
        self.aspect, self._array, self._element, self._plain, self._generic, self._rest = random.choice(
            ARRAYS
        )
        is_job = self.aspect == "dataJobInputOutput"
        self.urn = f"urn:li:dataJob:({r.FLOW},h{number})" if is_job else r.dataset(f"h{number}")

    def records(self, count):
        return [self.whole() if self._random.random() < 0.2 else self.patch() for _ in range(count)]

    def whole(self):
        value = self._rest | {self._array: self._elements()}
        if self._array == "domainAssociations":
            value["domains"] = [entry["domain"] for entry in value[self._array]]
        if self.aspect == "upstreamLineage":
            value["fineGrainedLineages"] = self._column_entries()
        return r.proposal(self.urn, self.aspect, value, self._random.choice(["UPSERT", "UPSERT", "UPDATE"]))

    def patch(self):
        random = self._random
        is_plain = self._plain is not None and random.random() < 0.6
        keys = self._plain if is_plain else random.choice(self._generic)
        operations = [self._operation(keys, is_plain) for _ in range(random.choice([1, 1, 2, 3]))]
        return r.patch(self.aspect, *operations, urn=self.urn, keys=None if is_plain else {self._array: keys})

    def _elements(self):
        count = self._random.randint(len(self._names) // 4, len(self._names) - 1)
        return [self._element(name, self._random) for name in self._random.sample(self._names, count)]

    def _operation(self, keys, is_plain):
        random = self._random
        if random.random() < 0.4 and (other := self._beside_the_array(is_plain)):
            return other
        element, another = (self._element(random.choice(self._names), random) for _ in range(2))
        steps = [self._array, *_key(element, keys)]
        path = escaped(*steps)
        choices = {
            40: add(path, element),
            20: remove(path),
            6: remove(escaped(*steps[: random.randint(1, len(steps))])),
            5: add(f"/{self._array}", self._elements()),
            4: add(path, element) | {"op": "replace"},
            3: add(path, element if self._true_keys else another),
            2: add("/" + "/".join(steps), element),
            1: random.choice([add(f"/{self._array}/-", element), add(escaped(*steps[:2]), element)]),
        }
        return random.choices(list(choices.values()), list(choices))[0]

    def _beside_the_array(self, is_plain):
        random = self._random
        name, value = random.choice(self._names), random.choice(NAMES)
        if self.aspect == "datasetProperties":
            choices = [
                (f"/customProperties/{name}", value),
                ("/name", value),
                ("/customProperties", {name: value}),
            ]
            choices += [("/created", {"time": 1_700_000_000_000})]
        elif self.aspect == "upstreamLineage" and is_plain:
            pair = r.column(self.urn, name), "NONE", r.column(r.dataset("in/a"), value)
            path = escaped("fineGrainedLineages", random.choice(["NONE", "SUM"]), *pair)
            choices = [(path, {"confidenceScore": 0.5})] * 4 + [
                ("/fineGrainedLineages", self._column_entries())
            ]
        elif self.aspect == "editableSchemaMetadata" and is_plain:
            column, term = f"/editableSchemaFieldInfo/{name}", f"urn:li:glossaryTerm:{value}"
            choices = [(f"{column}/globalTags/tags/urn:li:tag:{value}", tag(value, random))]
            choices += [
                (f"{column}/glossaryTerms/terms/{term}", {"urn": term}),
                (f"{column}/description", value),
            ]
        else:
            return None
        path, item = random.choice(choices)
        return add(path, item) if random.random() < 0.7 else remove(path)

    def _column_entries(self):
        random = self._random
        return [
            r.column_edge(
                [r.column(r.dataset("in/a"), name) for name in random.sample(NAMES, 2)],
                [
                    r.column(self.urn, name)
                    for name in random.sample(self._names, random.choice([1] * 9 + [2]))
                ],
            )
            for _ in range(random.randint(0, 2))
        ]


def _key(element, keys):
    if not keys:
        return [element if isinstance(element, str) else "any"]
    return [
        element.get("attribution", {}).get("source", "") if key == SOURCE else element.get(key, "")
        for key in keys
    ]
