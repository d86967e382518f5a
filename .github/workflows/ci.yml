name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: 0
  CARGO_TERM_COLOR: always

jobs:
  ci:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, sanitizers: ",debug-checks,asan,tsan" }
          - { os: macos-latest, sanitizers: ",asan,tsan" }
          # Rust ships no sanitizer runtime for Windows.
          - { os: windows-latest, sanitizers: "" }
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep line endings as committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The API is compared with an earlier commit.
      - name: Install the toolchains
        run: |
          rustup toolchain install stable --no-self-update --profile minimal --component clippy,rustfmt --target thumbv7em-none-eabihf
          rustup toolchain install nightly --no-self-update --profile minimal --component miri,rust-src
      - name: Install valgrind
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y valgrind
      - name: Install cargo-semver-checks, once there is a release
        run: if grep -q '^release-commit' Cargo.toml; then cargo install --locked cargo-semver-checks; fi
      - name: Run every check
        run: cargo --locked xtask ci --require "fmt,layering,clippy,features,nightly,no-std,test,doc,loom,miri${{ matrix.sanitizers }}"
      - name: Use the packages from new projects
        run: cargo --locked xtask package
