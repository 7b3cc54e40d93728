# Build from the repository's root: docker build -f compose/Dockerfile .
FROM python:3.11.13-slim-bookworm AS build
RUN python -m venv /opt/memstream
COPY . /source
RUN /opt/memstream/bin/pip install --no-cache-dir /source
# The default model is part of the image, so that a container starts without the network.
RUN HF_HOME=/opt/models /opt/memstream/bin/python -c \
    "from memstream.cognition.embedding import embedder, local; local.OnnxEmbedder(embedder.DEFAULT_MODELS['onnx'])"

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --create-home memstream
COPY --from=build /opt/memstream /opt/memstream
COPY --from=build --chown=10001 /opt/models /opt/models
ENV PATH=/opt/memstream/bin:$PATH HF_HOME=/opt/models HF_HUB_DISABLE_TELEMETRY=1 PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/memstream
ENTRYPOINT ["memstream"]
CMD ["worker"]
