#!/bin/sh
# Gives the files here to their own validators. They are all on conda-forge, but for systemd's.
set -eu
cd "$(dirname "$0")"
systemd-analyze verify systemd/*.service
docker-compose --file compose.yaml config --quiet
CLFARM_RENDER_GID=109 docker-compose --file compose.yaml --file compose.dri.yaml config --quiet
actionlint github-actions.yml
check-jsonschema --builtin-schema vendor.gitlab-ci gitlab-ci.yml
shellcheck ./*.sh
