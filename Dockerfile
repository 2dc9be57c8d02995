FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt hatch_build.py README.md ./
COPY src src
RUN python -m venv /opt/headwater && /opt/headwater/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --system --uid 8420 headwater && install -d -o headwater -m 700 /data
COPY --from=build /opt/headwater /opt/headwater
ENV PATH=/opt/headwater/bin:$PATH HEADWATER_HOME=/data HF_HOME=/data/cache/huggingface
USER headwater
VOLUME /data
EXPOSE 8420
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/up', timeout=5)"]
ENTRYPOINT ["headwater"]
CMD ["serve", "--host", "0.0.0.0", "--no-link"]
