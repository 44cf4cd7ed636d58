name: DataHub GMS gate
description: Prove that a locked DataHub v1.7.0 keeps exactly the metadata that your wheel emits.

inputs:
  wheel:
    description: The wheel, or a folder that holds exactly one.
    required: true
  profile:
    description: The producer's profile. The default is the bundled one, for streamt.
  variant:
    description: The one variant to gate. The default is all of them.
  command:
    description: "`run`, `rehearse` or `generate`."
    default: run
  evidence:
    description: A new or empty folder for the evidence.
    default: gms-gate-evidence
  artifact:
    description: The name under which the evidence is kept. The variant is appended.
    default: evidence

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
      # GitHub does not enforce `required`, and with no wheel the gate would take its own sample.
      run: |
        test -n "$(ls -A -- "$EVIDENCE" 2>/dev/null)" || echo "fresh=true" >>"$GITHUB_OUTPUT"
        export PATH="$RUNNER_TEMP/gms-gate/bin:$PATH"
        exec gms-gate "$COMMAND" "--wheel=${WHEEL:?the wheel input is empty}" "--evidence=$EVIDENCE" \
          ${PROFILE:+"--profile=$PROFILE"} ${VARIANT:+"--variant=$VARIANT"}
      env:
        COMMAND: ${{ inputs.command }}
        WHEEL: ${{ inputs.wheel }}
        PROFILE: ${{ inputs.profile }}
        VARIANT: ${{ inputs.variant }}
        EVIDENCE: ${{ inputs.evidence }}
    - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      # The gate refuses a folder that already holds files, and those are not ours to publish.
      if: always() && steps.gate.outputs.fresh
      with:
        name: ${{ inputs.artifact }}-${{ inputs.variant || 'all' }}
        path: ${{ inputs.evidence }}
        include-hidden-files: true
        retention-days: 14
