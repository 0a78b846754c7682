name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          # The tests of older releases build those from the history.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$PWD"
      - run: bash .ci/run
        env:
          # The reference data is not part of the repository.
          ARCHFLAGS_NO_REFERENCE_DATA: "1"
