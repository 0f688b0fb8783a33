# Build from the top of the repository:  docker build -f docker/Dockerfile -t streamkde .
FROM python:3.11-slim

COPY pyproject.toml README.md /src/
COPY streamkde /src/streamkde
RUN pip install --no-cache-dir "/src[msk,registry]" \
    && useradd --uid 10001 --create-home streamkde

USER 10001
WORKDIR /home/streamkde

# Compile the default estimator now, so that a container predicts within seconds of its start.
# The cache is for this machine's kind of processor; on another, the first start compiles again.
ENV NUMBA_CACHE_DIR=/home/streamkde/.cache/numba
RUN streamkde replay river:ImageSegments

ENTRYPOINT ["streamkde"]
CMD ["--help"]
