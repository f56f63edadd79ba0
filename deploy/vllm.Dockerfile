# From the repository's root: docker build -f deploy/vllm.Dockerfile -t oc-backend-vllm .
ARG BASE=vllm/vllm-openai:v0.36.0
FROM ${BASE}

RUN --mount=type=bind,target=/source,rw python3 -m pip install --no-cache-dir /source && oc-backend doctor
COPY --chmod=755 deploy/serve.sh /usr/local/bin/oc-serve
ENTRYPOINT ["oc-serve", "vllm"]
