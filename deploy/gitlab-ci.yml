# Gates a merge request that changes a kernel pack. docs/guides/gate.md says how to set it up.
gate:
  rules:
    # A fork's kernels would be a stranger's code on the workers.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  tags: [clfarm] # A runner that can reach the hub, and has clfarm installed. It needs no device.
  timeout: 20m
  interruptible: true
  script:
    - export CLFARM_URL="rediss://client@hub.example.org?ssl_ca_certs=$CLFARM_CA"
    - >
      clfarm run selector --kernels kernels --require gpu
      --against nightly --budget 10m --max-fail 50
      --label "commit=$CI_COMMIT_SHA" --label "mr=$CI_MERGE_REQUEST_IID"
      --markdown results/summary.md --json results/results.json --junit results/junit.xml
  artifacts:
    when: always
    expose_as: clfarm
    paths: [results/]
    reports:
      junit: results/junit.xml
