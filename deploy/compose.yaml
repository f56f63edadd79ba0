# API_KEY=... docker compose -f deploy/compose.yaml --profile vllm up
x-server: &server
  command: ["${MODEL:-Qwen/Qwen3-8B}"]
  environment:
    API_KEY: ${API_KEY:?set API_KEY}
    HOST: 0.0.0.0
    HF_TOKEN: ${HF_TOKEN:-}
    OC_SETTINGS: ${OC_SETTINGS:-}
  ports: ["127.0.0.1:${PORT:-8000}:8000"]
  volumes: ["models:/root/.cache/huggingface"]
  shm_size: 8g
  restart: unless-stopped
  healthcheck:
    test: ["CMD", "python3", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
    start_period: 20m
    interval: 30s
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

services:
  vllm:
    <<: *server
    profiles: [vllm]
    image: oc-backend-vllm
    build: {context: .., dockerfile: deploy/vllm.Dockerfile}
  sglang:
    <<: *server
    profiles: [sglang]
    image: oc-backend-sglang
    build: {context: .., dockerfile: deploy/sglang.Dockerfile}

volumes:
  models:
