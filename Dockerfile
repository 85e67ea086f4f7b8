FROM python:3.11-slim AS build
RUN python -m venv /opt/rsvr
WORKDIR /source
COPY . .
RUN /opt/rsvr/bin/pip install --no-cache-dir --constraint constraints.txt ".[onnx]"

FROM python:3.11-slim
COPY --from=build /opt/rsvr /opt/rsvr
RUN useradd --create-home --uid 10001 rsvr && install --directory --owner rsvr /data
USER 10001
ENV PATH=/opt/rsvr/bin:$PATH \
    NUMBA_CACHE_DIR=/home/rsvr/.cache/numba \
    RSVR_DATABASE_URL=sqlite:////data/rsvr.db
WORKDIR /data
# Compile the numeric loops now, so that the first fit does not wait for it. They are kept for this
# type of CPU; on another, each new container compiles them once more.
RUN python -c "from rsvr.core.training import warm_up; warm_up()"

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/health', trust_env=False).raise_for_status()"]
ENTRYPOINT ["rsvr"]
CMD ["serve", "--host", "0.0.0.0"]
