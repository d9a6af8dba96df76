# Any image with Python 3.11 or later, its venv module and a shell.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim

FROM ${BASE_IMAGE} AS build
USER 0
RUN python -m venv /opt/metaray
COPY requirements.lock /src/
RUN /opt/metaray/bin/pip install --no-cache-dir --no-deps --require-hashes --requirement /src/requirements.lock
COPY pyproject.toml README.md /src/
COPY hooks /src/hooks
RUN /opt/metaray/bin/pip install --no-cache-dir --no-deps /src && /opt/metaray/bin/pip uninstall --yes pip setuptools

FROM ${BASE_IMAGE}
COPY --from=build /opt/metaray /opt/metaray
ENV PATH=/opt/metaray/bin:$PATH PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 METARAY_HOST="*"
USER 65532:65532
EXPOSE 8000
ENTRYPOINT ["metaray"]
CMD ["serve"]
