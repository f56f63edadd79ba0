# From the repository's root: docker build -f deploy/sglang.Dockerfile -t oc-backend-sglang .
ARG BASE=lmsysorg/sglang:v1.0.1
FROM ${BASE}

RUN --mount=type=bind,target=/source,rw python3 -m pip install --no-cache-dir /source && oc-backend doctor
COPY --chmod=755 deploy/serve.sh /usr/local/bin/oc-serve
ENTRYPOINT ["oc-serve", "sglang"]
