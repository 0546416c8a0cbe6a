# Tests a repository's kernel pack on the farm. Copy it to .github/workflows/.
name: kernels
on:
  push:

jobs:
  farm:
    runs-on: self-hosted # One that can reach the hub, and has clfarm installed. It needs no device.
    timeout-minutes: 60
    env:
      CLFARM_URL: rediss://client@hub.example.org?ssl_ca_certs=ca.crt
    steps:
      - uses: actions/checkout@v4
      - name: Run on every model
        env:
          CLFARM_CA: ${{ vars.CLFARM_CA }}
          CLFARM_PASSWORD: ${{ secrets.CLFARM_PASSWORD }}
        run: |
          printf '%s\n' "$CLFARM_CA" > ca.crt
          exec clfarm run selector --kernels kernels --require gpu --label "commit=$GITHUB_SHA" \
            --json results/results.json --junit results/junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results
