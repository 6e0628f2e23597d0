# One image for every role. From the repository's root: docker build -f deploy/Dockerfile -t heapwatch .
FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/heapwatch \
 && /opt/heapwatch/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.15-slim
RUN useradd --system --uid 10001 heapwatch \
 && install -d -o heapwatch /var/lib/heapwatch
COPY --from=build /opt/heapwatch /opt/heapwatch
ENV PATH=/opt/heapwatch/bin:$PATH HEAPWATCH_DATA_DIR=/var/lib/heapwatch
USER 10001
VOLUME /var/lib/heapwatch
ENTRYPOINT ["heapwatch"]
CMD ["--help"]
