name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: Lint and test on Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          # The producer and the DataHub CLI always run on 3.10; the last version runs the gate.
          python-version: |
            3.10
            ${{ matrix.python }}
      - name: Install tools
        run: |
          python -m pip install nox
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends busybox-static docker-registry
      - name: Download the locked Compose file
        run: |
          place=$(jq --raw-output '.upstream | "\(.repository)/\(.commit)/\(.compose_path)"' locks/images.json)
          curl --fail --silent --show-error --retry 4 --output "$RUNNER_TEMP/upstream.yml" \
            "https://raw.githubusercontent.com/$place"
      - name: Lint and test
        run: nox -s lint types tests review lowest
        env:
          # With these, a test that lacks Docker or Chromium fails where it would otherwise be skipped.
          GMS_GATE_REQUIRE_BROWSER: "1"
          GMS_GATE_REQUIRE_DOCKER: "1"
          GMS_GATE_UPSTREAM_COMPOSE: ${{ runner.temp }}/upstream.yml

  wheel:
    name: Build the wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.10"
      - name: Install tools
        run: python -m pip install uv
      - name: Build
        run: uv build --wheel --out-dir dist fixtures/sample-producer
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheel
          path: dist/*.whl
          if-no-files-found: error
          retention-days: 14

  gate:
    name: Gate ${{ matrix.variant }}
    needs: wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        variant: [with-kafka-instance, without-kafka-instance]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.10"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: wheel
          path: dist
      - name: Install tools
        run: python -m pip install nox
      - name: Gate
        # With `exec`, a cancellation reaches the gate, not only the shell, and teardown starts.
        run: exec nox -s gate -- --wheel dist --variant "$VARIANT" --evidence gms-gate-evidence
        env:
          VARIANT: ${{ matrix.variant }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always()
        with:
          name: evidence-${{ matrix.variant }}
          path: gms-gate-evidence
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 14

  verify:
    name: Verify the evidence
    needs: gate
    # A skipped job would satisfy a required check, so this one runs after a failure too, and fails.
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.10"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: evidence-*
          path: bundles
      - name: Install tools
        run: python -m pip install .
      - name: Verify
        run: gms-gate verify --require conformant bundles

  releases:
    name: Gate on DataHub ${{ matrix.datahub }}
    needs: wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        datahub: ["1.6.0", "1.7.0", "1.7.0.1"]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.10"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: wheel
          path: dist
      - name: Install tools
        run: python -m pip install nox
      - name: Gate
        run: exec nox -s gate -- --wheel dist --datahub "$DATAHUB" --evidence gms-gate-evidence
        env:
          DATAHUB: ${{ matrix.datahub }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always()
        with:
          name: release-${{ matrix.datahub }}
          path: gms-gate-evidence
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 14

  verify-releases:
    name: Verify the matrix of releases
    needs: releases
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.10"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: release-*
          path: bundles
      - name: Install tools
        run: python -m pip install .
      - name: Verify
        run: gms-gate verify --require compatible bundles
      # A release that could not be resolved leaves no evidence, and `verify` cannot miss a whole row.
      - name: Require every release
        run: test "$RESULT" = success
        env:
          RESULT: ${{ needs.releases.result }}
