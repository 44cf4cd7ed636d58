"""The server's rules about single aspects, one module for each subject.

A rule is a function under a decorator of gate.model.server.registry, which names the aspects and the stage at
which DataHub applies it. Rules may import the rest of gate.model.server, except for the stages themselves.
lifecycle.py is a short module to start reading at.

To add a rule:

1. Add what a real server did as a line of fixtures/recordings/TOPIC.jsonl. Never edit a recording to fit the
   model.
2. Write the function in the module of its subject. A new module must be added to the import below, which is
   what registers its rules::

       @before_store("propertyDefinition")
       def check_property_is_not_soft_deleted(write: Write) -> None:
           if write.store.is_removed(write.urn):
               raise RuleViolation("the property is soft-deleted; restore it in an earlier ingestion")

3. Run `pytest tests/model/server`, which replays every recording. Its test_robustness.py also needs one
   recording in which the real server kept a write of the aspect.

Choose the decorator by what the real server does with a write that breaks the rule:

`on_request`
    It answers with an HTTP error, and refuses the whole request. The rule gets a `Write` whose value no
    schema check has seen. Reading a field that breaks the schema gives HTTP 500, as on the server. With
    `patch_parts` the rule also sees the values that a patch adds (see patch/payload.py).
`on_patch_request`
    It does the same, but only to patches.
`on_consume`
    It answers 200, and then changes the value or loses the whole batch. The rule gets a `Write` with a valid
    value, patched or not, and may call its `rewrite`, `report_loss` and `add_side_effect`.
`before_store`
    It answers 200, and then leaves out this one write. The rule gets a `Write` with the value that is about
    to be stored.
`on_index`
    It stores the value, and then writes other aspects. The rule gets the change, the store and the schema. It
    yields a `SideEffect` for each write, and a `RuleViolation` for a value that is stored but of no use.
`on_read`
    It shows readers another value than it stores. The rule gets the stored value and the store, and returns
    what a reader gets.

One more decorator, `lookup_keys`, serves rules about uniqueness. Its function lists the keys of a stored
value, such as a form's prompt ids, by which `Write.find_other_entity_with_key` then finds that value.

A rule that gets a `Write` rejects it by raising `RuleViolation`. The message names the cause and what to
change, starts in lower case and has no final full stop; the stage adds the consequence. Read stored values
only through `write.store` and `write.old`, so that `check` notices when the outcome depends on timing. Never
edit a value in place, because forked stores share their values. The rules of one aspect and stage run in the
order of their definition, and the modules in the order below.
"""

from gate.model.server.rules import (  # noqa: F401
    columns,
    forms,
    governance,
    lifecycle,
    lineage,
    observability,
    property_definitions,
    property_values,
    string_formats,
    unpatchable,
    versions,
)
