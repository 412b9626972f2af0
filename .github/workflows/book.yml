name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest # has Chromium, for the test of the pages
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - run: make test # gets uv, and through it the Python of .python-version
      - run: make test-install # also on Python 3.15
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  # In the repository's settings, Pages must have "GitHub Actions" as its source.
  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
