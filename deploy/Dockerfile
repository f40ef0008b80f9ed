# From the repository's root: docker build -f deploy/Dockerfile -t stream-recs:0.2.0 .
FROM python:3.12.10-slim-bookworm

COPY pyproject.toml README.md /source/
COPY stream_recs /source/stream_recs
RUN pip install --no-cache-dir /source \
    && rm -r /source \
    && useradd --uid 10001 --create-home recs

USER 10001
WORKDIR /home/recs
# Fills Numba's cache, so that no container compiles as it starts.
RUN python -c "import stream_recs.read.reader, stream_recs.arrays.kernels as kernels; kernels.compile_all()"
EXPOSE 8000
ENTRYPOINT ["stream-recs"]
CMD ["serve", "--host", "0.0.0.0"]
