name: DataHub GMS gate
description: Prove that a locked DataHub keeps exactly the metadata that your wheel emits.

# `<none>` stands for an input that was left out. One that is given and empty, as after a step that found
# no file, is refused: the gate would take something else in its place, or check less than was meant.
inputs:
  command:
    description: "`run`, `rehearse`, `generate` or `check`."
    default: run
  wheel:
    description: The wheel, or a folder that holds exactly one. Leave it out if the profile names the producer.
    default: <none>
  file:
    description: A metadata file or a folder of them, in the place of a wheel. For `check`, files or folders, one a line.
    default: <none>
  profile:
    description: The producer's profile. The default is ./gms-gate.toml, or else the bundled one, for streamt.
    default: <none>
  variant:
    description: The one variant to gate. The default is all of them.
  previous:
    description: What the last release emitted, to prove the upgrade from it. `git:REF` needs `fetch-depth` 0 in the checkout.
    default: <none>
  edits:
    description: Files of what people have changed in the catalog since, one a line.
    default: <none>
  strict:
    description: "`true` turns warnings about the metadata into errors, as the project's own `strict` does."
    default: "false"
  datahub:
    description: The release of DataHub, from 1.5.0 on. The default is the project's setting, or else 1.7.0.
    default: <none>
  lock:
    description: Another image lock, such as one that names a mirror.
  upstream-compose:
    description: A copy of DataHub's Compose file, in the place of the download.
  baseline:
    description: The file of findings that are known already.
  sarif:
    description: For `check`, a file to write the findings to as SARIF.
  evidence:
    description: A new or empty folder for the evidence.
    default: gms-gate-evidence
  artifact:
    description: The name under which the evidence is kept. The release, if one is given, and the variant are appended.
    default: evidence

# A command that leaves evidence sets these, also when it fails. Only `run` has a release and a platform.
outputs:
  verdict:
    description: "`conformant`, `partial`, `compatible`, `rehearsed`, `generated` or `failed`."
    value: ${{ steps.gate.outputs.verdict }}
  datahub:
    description: The release of DataHub that the verdict is about, such as `v1.6.0`.
    value: ${{ steps.gate.outputs.datahub }}
  platform:
    description: The platform of its images, `linux/amd64` or `linux/arm64`.
    value: ${{ steps.gate.outputs.platform }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.10"
        update-environment: false
    - name: Install the gate
      shell: bash
      run: |
        "$PYTHON" -I -m venv --clear "$RUNNER_TEMP/gms-gate"
        "$RUNNER_TEMP/gms-gate/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH/../../.."
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
    - name: Gate
      id: gate
      shell: bash
      run: |
        export PATH="$RUNNER_TEMP/gms-gate/bin:$PATH"
        exec bash "$GITHUB_ACTION_PATH/gate.sh"
      env:
        COMMAND: ${{ inputs.command }}
        WHEEL: ${{ inputs.wheel }}
        FILE: ${{ inputs.file }}
        PROFILE: ${{ inputs.profile }}
        VARIANT: ${{ inputs.variant }}
        PREVIOUS: ${{ inputs.previous }}
        EDITS: ${{ inputs.edits }}
        STRICT: ${{ inputs.strict }}
        DATAHUB: ${{ inputs.datahub }}
        LOCK: ${{ inputs.lock }}
        UPSTREAM_COMPOSE: ${{ inputs.upstream-compose }}
        BASELINE: ${{ inputs.baseline }}
        SARIF: ${{ inputs.sarif }}
        EVIDENCE: ${{ inputs.evidence }}
    - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      if: always() && steps.gate.outputs.fresh
      with:
        name: ${{ inputs.artifact }}${{ steps.gate.outputs.suffix }}-${{ inputs.variant || 'all' }}
        path: ${{ inputs.evidence }}
        include-hidden-files: true
        retention-days: 14
