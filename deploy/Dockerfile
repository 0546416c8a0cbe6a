# From the repository's root: docker build --file deploy/Dockerfile --tag clfarm .
FROM python:3.12-slim-bookworm

# PoCL for the CPU. NVIDIA's container toolkit brings the host's driver, which clfarm finds without an ICD file.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends pocl-opencl-icd \
    && rm -rf /var/lib/apt/lists/*
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

WORKDIR /src
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY clfarm clfarm
COPY farm farm
COPY workers workers
COPY suites suites
COPY kernels kernels
RUN pip install --no-cache-dir --constraint requirements.lock '.[notify,onnx,web]' \
    && useradd --uid 1000 --create-home clfarm

USER 1000
WORKDIR /home/clfarm
ENV CLFARM_HOME=/home/clfarm
ENTRYPOINT ["clfarm"]
