name: Benchmarks

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"

permissions:
  actions: read
  contents: read

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod

      - name: Measure
        run: make bench-compare

      - name: Publish the summary
        if: ${{ !cancelled() }}
        run: cat reports/benchmarks.md >>"$GITHUB_STEP_SUMMARY"
      - name: Publish the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: benchmarks
          path: reports/benchmarks.*

      - name: Compare with the last good run
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          last=$(gh run list --workflow benchmarks.yml --branch "$GITHUB_REF_NAME" --status success --limit 1 --json databaseId --jq '.[].databaseId')
          if [ -n "$last" ] && gh run download "$last" --name benchmarks --dir baseline; then
            bin/benchmarks check baseline/benchmarks.json reports/benchmarks.json
          else
            echo "There is no earlier report, so this one becomes the baseline."
          fi
