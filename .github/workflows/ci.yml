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

defaults:
  run:
    shell: bash

jobs:
  # Each release of Rust brings new warnings, so the jobs that judge them name their release.
  ci:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, rust: "1.95", also: ",browser,window,c,debug-checks,asan,tsan,asan-rest,tsan-rest" }
          - { os: macos-latest, rust: "1.99", also: ",asan,tsan" }
          # Rust ships no sanitizer runtime for Windows.
          - { os: windows-latest, rust: "1.99", also: "" }
    name: ${{ matrix.os }}, Rust ${{ matrix.rust }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      RUSTUP_TOOLCHAIN: ${{ matrix.rust }}
    steps:
      - name: Keep line endings as committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # `package` has cargo clone this checkout, which must not be shallow.
      - name: Install the toolchains
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --no-self-update --profile minimal --component clippy,rustfmt,rust-src --target thumbv7em-none-eabihf
          rustup toolchain install nightly --no-self-update --profile minimal
      - name: Install the tools, and choose the browser
        if: runner.os == 'Linux'
        # Ubuntu lets only the browsers that have an AppArmor profile start their sandbox. Chrome
        # has one, and the runner's Chromium does not.
        run: |
          sudo apt-get update
          sudo apt-get install -y llvm valgrind wamerican xvfb libx11-xcb1 libxcursor1 libxi6 libxkbcommon-x11-0
          echo CHROMIUM=google-chrome >> "$GITHUB_ENV"
      - name: Run every check
        run: cargo --locked xtask ci --require "fmt,layering,clippy,features,nightly,no-std,test,doc,loom${{ matrix.also }}"
      - name: Use the packages from new projects
        run: cargo --locked xtask package

  targets:
    name: Clippy for other systems
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      RUSTUP_TOOLCHAIN: "1.99"
    steps:
      - uses: actions/checkout@v5
      - name: Install the toolchain
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --no-self-update --profile minimal --component clippy,rustfmt
          rustup target add x86_64-pc-windows-msvc x86_64-pc-windows-gnu aarch64-apple-darwin \
            aarch64-unknown-linux-gnu i686-unknown-linux-gnu aarch64-linux-android \
            x86_64-unknown-freebsd x86_64-unknown-illumos wasm32-wasip1 wasm32-unknown-unknown \
            thumbv7em-none-eabihf
      - name: Lint
        run: |
          cargo --locked xtask ci --require lint-msvc,lint-mingw,lint-macos \
            --require lint-aarch64,lint-i686,lint-android,lint-freebsd,lint-illumos \
            --require lint-wasi,lint-wasm,lint-thumb layering

  # What a new user gets: today's compiler, and today's version of each dependency.
  latest:
    name: Stable Rust, updated dependencies
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - name: Install the toolchain
        run: rustup toolchain install stable --no-self-update --profile minimal
      - name: Update the dependencies
        run: cargo update && cargo update --manifest-path benches/engines/Cargo.toml
      - name: Test, also with std's Allocator
        run: cargo xtask ci test --require test,nightly
      - name: Resolve Tracy's client beside Bevy's
        run: cargo xtask engines tracy

  # Miri interprets the same code on any host, so one is enough.
  miri:
    name: Miri
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v5
      - name: Install the toolchains
        run: |
          rustup toolchain install stable --no-self-update --profile minimal
          rustup toolchain install nightly --no-self-update --profile minimal --component miri,rust-src
      - name: Run the tests under Miri
        run: cargo --locked xtask miri
