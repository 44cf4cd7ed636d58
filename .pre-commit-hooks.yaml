# Both hooks follow [tool.gms-gate]. `check` spreads the files over the cores itself, and prints one total.
# The SDK is installed only for its schema, which the gate would otherwise fetch when the hook first runs.
- id: gms-gate-check
  name: check DataHub metadata files
  description: Finds what DataHub would lose, refuse or show wrongly in the changed files, without a server.
  entry: gms-gate check --from-hook
  language: python
  additional_dependencies: [acryl-datahub==1.7.0]
  require_serial: true
  # The names that DataHub's own connectors give such files, which `mcp.json` is not. Set `files` for yours.
  files: '(?i)((^|[/_.-])(mc[pe]s|golden)[^/]*|_mc[pe])\.(json|jsonl|ndjson)(\.gz)?$'
  types: []  # links too, which the default leaves out

- id: gms-gate-check-project
  name: check the project's DataHub metadata
  description: Checks all the `paths` of [tool.gms-gate] on every commit.
  entry: gms-gate check
  language: python
  additional_dependencies: [acryl-datahub==1.7.0]
  pass_filenames: false
  always_run: true  # a commit may also delete an export, or save one under another name
