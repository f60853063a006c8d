ARG BASE=python:3.13-slim
FROM ${BASE} AS build
ARG EXTRAS=postgres
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY alembic alembic
COPY app app
COPY static static
COPY templates templates
RUN python3 -m venv /opt/leastwise \
    && /opt/leastwise/bin/pip install --no-cache-dir --constraint requirements.lock ".[${EXTRAS}]"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home leastwise \
    && install -d -m 700 -o leastwise -g leastwise /data
COPY --from=build /opt/leastwise /opt/leastwise
# Off loopback the server demands a token. It prints one unless LEASTWISE_TOKEN is set.
ENV PATH=/opt/leastwise/bin:$PATH \
    LEASTWISE_HOST=0.0.0.0 \
    LEASTWISE_PORT=8000 \
    LEASTWISE_DATA_DIR=/data
USER 10001:10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s CMD ["python", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['LEASTWISE_PORT'])); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["leastwise"]
CMD ["serve"]
