# Both images, built from the repository's root:
#   docker build --file docker/Dockerfile --target cpu --tag fdesl:0.1.0-cpu .
#   docker build --file docker/Dockerfile --target cuda --tag fdesl:0.1.0-cuda .

FROM apache/airflow:slim-3.3.2-python3.11 AS base
# The base image's user `airflow`, by number so that Kubernetes can tell that it is not root.
USER 50000
ENV FDESL_CONFIG=/opt/fdesl/fdesl.yaml \
    GX_ANALYTICS_ENABLED=false \
    HF_HUB_DISABLE_TELEMETRY=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    ORT_DISABLE_TELEMETRY=1 \
    PIP_CONSTRAINT=/opt/constraints.txt
COPY constraints.txt docker/logins.txt /opt/
COPY dags/ /opt/airflow/dags/


# fdesl as a wheel, so that no image holds the source twice.
FROM base AS wheel
COPY --chown=50000:0 . /tmp/source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /tmp/wheel /tmp/source


# torch's usual build brings CUDA 13 and cuDNN as Python packages, and onnxruntime loads the same ones.
# So this needs no CUDA base image, only a driver on the host.
FROM base AS cuda
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install --no-cache-dir torch==2.13.0 \
    && python -c "import torch; assert torch.version.cuda.startswith('13.'), torch.version.cuda"
RUN --mount=from=wheel,source=/tmp/wheel,target=/tmp/wheel \
    pip install --no-cache-dir --requirement /opt/logins.txt \
        "/tmp/wheel/fdesl-0.1.0-py3-none-any.whl[celery,kubernetes,delta,encoder,lineage,mlflow]" \
    && pip check


FROM base AS cpu
# The index of torch's CPU builds. Without it, the image gets the usual build and some 3 GB that it never uses.
ARG TORCH_CPU_INDEX=""
RUN if [ -n "$TORCH_CPU_INDEX" ]; then \
        pip install --no-cache-dir --no-deps --index-url "$TORCH_CPU_INDEX" torch==2.13.0; \
    fi
RUN --mount=from=wheel,source=/tmp/wheel,target=/tmp/wheel \
    pip install --no-cache-dir --requirement /opt/logins.txt \
        "/tmp/wheel/fdesl-0.1.0-py3-none-any.whl[celery,kubernetes,delta,encoder,lineage,mlflow]" \
    && pip check
