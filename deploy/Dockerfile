# Every service runs from this image. Build it from the top of the repository:
#   docker build -f deploy/Dockerfile -t playfold .

# Deno's wheel needs glibc, which rules out Alpine.
ARG BASE=python:3.11-slim-trixie

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# Python packages are fetched only here, by hash. Later steps take what they need from /wheels,
# which leaves the build and test tools out of the image.
COPY requirements.txt .
RUN pip download --require-hashes --only-binary :all: --dest /wheels -r requirements.txt
COPY . .
RUN pip wheel --no-index --find-links /wheels --no-deps --wheel-dir /built .
RUN python -m venv --without-pip /opt/playfold
RUN pip --python /opt/playfold/bin/python install --no-index --find-links /wheels \
    "$(echo /built/*.whl)[msk,runner]"

FROM ${BASE}
# A new Docker volume takes its owner from the folder that it is mounted over.
RUN groupadd --gid 10001 playfold \
    && useradd --uid 10001 --gid 10001 --no-create-home --shell /usr/sbin/nologin playfold \
    && install -d -o 10001 -g 10001 /cache \
        /secrets/tokens /secrets/owner /secrets/grafana /secrets/prometheus
COPY --from=build /opt/playfold /opt/playfold
ENV PATH=/opt/playfold/bin:$PATH
ENV XDG_CACHE_HOME=/cache
ENV TMPDIR=/tmp
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
EXPOSE 8080 8081 8082 8083 8084 9180 9181
CMD ["playfold", "--help"]
