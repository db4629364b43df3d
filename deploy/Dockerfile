# From the repository's root: docker build -f deploy/Dockerfile -t weighbridge .
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/weighbridge UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --frozen --no-dev --no-install-project
COPY scheduler scheduler
COPY console console
COPY api api
COPY templates templates
COPY static static
RUN uv sync --frozen --no-dev --no-editable

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --no-create-home weighbridge && install -d -o weighbridge -m 700 /data
COPY --from=build /opt/weighbridge /opt/weighbridge
ENV PATH=/opt/weighbridge/bin:$PATH WEIGHBRIDGE_DATA=/data
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["weighbridge"]
CMD ["serve", "--host", "0.0.0.0"]
