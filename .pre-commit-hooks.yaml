- id: gms-gate-check
  name: check DataHub metadata files
  description: Finds what the DataHub CLI or server would drop or refuse, without a server.
  entry: gms-gate check
  language: python
  # The names that DataHub's own connectors give such files. Set `files` for yours.
  files: '(?i)(mcps?|mces?|golden)[^/]*\.json$'
