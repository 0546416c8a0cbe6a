#!/bin/sh
# Gives each file here to its own validator. They are all on conda-forge, but for systemd's.
set -eu
cd "$(dirname "$0")"
systemd-analyze verify systemd/*.service
hadolint Dockerfile
docker-compose --file compose.yaml config --quiet
actionlint github-actions.yml
shellcheck ./*.sh
