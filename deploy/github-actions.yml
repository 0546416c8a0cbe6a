# Gates a pull request that changes a kernel pack. docs/guides/gate.md says how to set it up.
name: kernels
on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: kernels-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    # A fork's kernels would be a stranger's code on the workers.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted # One that can reach the hub, and has clfarm installed. It needs no device.
    timeout-minutes: 20
    env:
      CLFARM_URL: rediss://client@hub.example.org?ssl_ca_certs=ca.crt
    steps:
      - uses: actions/checkout@v4
      - name: Run on every model
        env:
          CLFARM_CA: ${{ vars.CLFARM_CA }}
          CLFARM_PASSWORD: ${{ secrets.CLFARM_PASSWORD }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          printf '%s\n' "$CLFARM_CA" > ca.crt
          exec clfarm run selector --kernels kernels --require gpu \
            --against nightly --budget 10m --max-fail 50 \
            --label "commit=$GITHUB_SHA" --label "pr=$PULL_REQUEST" \
            --markdown results/summary.md --json results/results.json --junit results/junit.xml
      - name: Show the summary
        if: always() && hashFiles('results/summary.md') != ''
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results
