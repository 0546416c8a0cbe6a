# The worker of compose.yaml, for an Intel or AMD GPU. Add the driver to the image, and then:
#   export CLFARM_RENDER_GID=$(stat -c %g /dev/dri/renderD128)
#   docker compose --file compose.yaml --file compose.dri.yaml up
services:
  worker:
    deploy: !reset null
    devices:
      - /dev/dri
      # - /dev/kfd  # For AMD's ROCm.
    # The worker is not root, so it needs the group that owns them. By number, since the image lacks its name.
    group_add:
      - ${CLFARM_RENDER_GID:?set it to the id of the group that owns /dev/dri/renderD128}
