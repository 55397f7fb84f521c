# The server, with its models and vectors inside. See docs/deployment.md.
FROM python:3.11-slim AS build
COPY pyproject.toml README.md /source/
COPY router/toolsift /source/router/toolsift
RUN python -m venv /opt/toolsift && /opt/toolsift/bin/pip install --no-cache-dir "/source[serve]"

ARG TOOLS=catalog
ARG HF_ENDPOINT=https://huggingface.co
COPY ${TOOLS} /app/tools/
RUN /opt/toolsift/bin/toolsift prepare /app/tools --output /app/cache

FROM python:3.11-slim
RUN useradd --uid 10001 toolsift && install -d -o toolsift /data
COPY --from=build /opt/toolsift /opt/toolsift
COPY --from=build /app /app
ENV PATH=/opt/toolsift/bin:$PATH \
    TOOLSIFT_CACHE=/app/cache \
    TOOLSIFT_DATABASE=/data/toolsift.db \
    HF_HUB_OFFLINE=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8765
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/healthz')"]
ENTRYPOINT ["toolsift", "serve", "/app/tools", "--host", "0.0.0.0", "--multilingual"]
