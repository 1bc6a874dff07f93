# From the project's root: docker build --file docker/Dockerfile --tag antiphon .
FROM python:3.13-slim AS build
ARG EXTRAS=telemetry
COPY . /source
RUN python -m venv /opt/antiphon \
 && /opt/antiphon/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[$EXTRAS]"

FROM python:3.13-slim
# The embedded language model needs OpenMP.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends libgomp1 \
 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home antiphon \
 && install --directory --owner antiphon --group antiphon --mode 700 /data /models
COPY --from=build /opt/antiphon /opt/antiphon
ENV PATH=/opt/antiphon/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    ANTIPHON_HOST=0.0.0.0 \
    ANTIPHON_PORT=8000 \
    ANTIPHON_DATA_DIR=/data \
    ANTIPHON_CACHE_DIR=/models
USER 10001:10001
WORKDIR /data
VOLUME /data /models
EXPOSE 8000
# The first start downloads the models.
HEALTHCHECK --interval=10s --timeout=5s --start-period=15m \
  CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['ANTIPHON_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["antiphon"]
CMD ["serve"]
