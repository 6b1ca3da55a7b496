name: Test and publish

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
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      MVTUT_DATA: ${{ github.workspace }}/_build/data
      MVTUT_REQUIRE_BROWSER: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install
        run: |
          make setup
          .venv/bin/playwright install --with-deps chromium
      - uses: actions/cache@v4
        with:
          path: _build/data
          key: data-${{ hashFiles('mvtut/data/sources.py') }}
      - name: Download the data sets
        # A set that cannot be had whole gives way to its stand-in.
        run: |
          for name in mnist svhn bsds500 lfw timit; do
            .venv/bin/mvtut data "$name" || rm -rf "${MVTUT_DATA:?}/$name"
          done
      - name: Test, and build the site
        run: make test
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  publish:
    if: github.ref == 'refs/heads/main'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
