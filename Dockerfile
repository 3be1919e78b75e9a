# docker build -t tokpin --build-arg TOKENIZERS="gpt2 o200k_base" .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
RUN python3 -m venv --without-pip /opt/tokpin/venv
WORKDIR /src
COPY pyproject.toml README.md ./
COPY client client
COPY server server
COPY tokenizer_core tokenizer_core
RUN python3 -m pip --python /opt/tokpin/venv/bin/python install --no-cache-dir . \
    && find /opt/tokpin/venv -type d -name tests -prune -exec rm -r {} +
COPY deploy/image/*.py /opt/tokpin/
ENV PATH=/opt/tokpin/venv/bin:$PATH TOKPIN_CACHE=/opt/tokpin/cache

# Numba's cache names the CPU that it was made for, so the image fixes a few levels and picks one as it starts.
ARG CPU_TARGETS="x86-64-v3 generic"
RUN python /opt/tokpin/bake.py kernels ${CPU_TARGETS}

# Catalog names, hf:ORG/REPO[@REVISION], or files and folders in deploy/image/tokenizers.
ARG TOKENIZERS="gpt2"
COPY deploy/image/tokenizers /tokenizers
WORKDIR /tokenizers
RUN python /opt/tokpin/bake.py tokenizers ${TOKENIZERS} && chmod -R a+rX /opt/tokpin

FROM ${BASE}
COPY --from=build /opt/tokpin /opt/tokpin
COPY --from=build --chown=10001:10001 /opt/tokpin/store /var/lib/tokpin
RUN useradd --uid 10001 --home-dir /tmp --no-create-home --shell /usr/sbin/nologin tokpin \
    && ln -s /opt/tokpin/launch.py /usr/local/bin/tokpin
ENV TOKPIN_STORE=/var/lib/tokpin \
    TOKPIN_CACHE=/opt/tokpin/cache \
    TOKPIN_LISTEN=0.0.0.0:50051 \
    TOKPIN_HTTP=0.0.0.0:8051 \
    HF_HOME=/tmp/huggingface \
    HF_HUB_DISABLE_TELEMETRY=1
USER 10001:10001
EXPOSE 50051 8051
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["python3", "-I", "/opt/tokpin/healthy.py"]
ENTRYPOINT ["tokpin"]
CMD ["serve"]
