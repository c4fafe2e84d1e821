FROM python:3.14-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && useradd --create-home --uid 10001 stridula \
    && install -d --owner stridula /data /sample

USER 10001
WORKDIR /data
ENTRYPOINT ["stridula"]
CMD ["--help"]
