name: Falco

on:
  workflow_dispatch:
  push:
    paths: [falco-rules/**, .github/workflows/falco.yml]
  pull_request:
    paths: [falco-rules/**, .github/workflows/falco.yml]

permissions:
  contents: read

jobs:
  validate:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        include:
          - {falco: 0.44.1, chart: 9.1.0, values: values.yaml, expect: paddock-node-falco}
          - {falco: 0.43.0, chart: 8.0.0, values: values-grpc.yaml, expect: grpc-socket-dir}
    env:
      FALCO: ${{ matrix.falco }}
      CHART: ${{ matrix.chart }}
      VALUES: ${{ matrix.values }}
      EXPECT: ${{ matrix.expect }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # The image's configuration loads the container plugin. The rules require it, so this fails without it.
      - name: Validate the rules
        run: |
          docker run --rm --network none --volume "$PWD/falco-rules:/rules:ro" --entrypoint /usr/bin/falco \
            "falcosecurity/falco:$FALCO" -V /rules/paddock.yaml -V /rules/testdata/overrides.yaml

      - name: Render Falco's chart with our values
        run: |
          helm template falco falco --repo https://falcosecurity.github.io/charts --version "$CHART" \
            --namespace falco --values "falco-rules/chart/$VALUES" >rendered.yaml
          # Helm ignores values that a chart does not know.
          for text in paddock-falco-rules "mountPath: /etc/paddock/rules" "rule_matching: all" "$EXPECT"; do
            grep -qF "$text" rendered.yaml || { echo "The rendered chart lacks: $text"; exit 1; }
          done
