- id: gms-gate-check
  name: check DataHub metadata files
  description: Finds what the DataHub CLI or server would drop or refuse, without a server.
  entry: gms-gate check
  language: python
  # The names that DataHub's own connectors give such files, which `mcp.json` is not. Set `files` for yours.
  files: '(?i)((^|[/_.-])(mc[pe]s|golden)[^/]*|_mc[pe])\.json$'
