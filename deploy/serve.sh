#!/bin/sh
# Starts an engine with our backend: serve.sh vllm|sglang MODEL [ARGUMENTS]. It listens on HOST and PORT.
# Without API_KEY, it refuses to listen beyond loopback.
set -eu

engine=$1 model=$2
shift 2
host=${HOST:-127.0.0.1} port=${PORT:-8000} key=${API_KEY:-}

if [ -z "$key" ] && [ "$host" != 127.0.0.1 ]; then
    echo "Set API_KEY to listen on $host." >&2
    exit 1
fi

# The address comes last, so that no argument can move it.
case $engine in
    vllm)
        [ -z "$key" ] || export VLLM_API_KEY="$key"
        exec vllm serve "$model" --guided-decoding-backend oc "$@" --host "$host" --port "$port"
        ;;
    sglang)
        [ -z "$key" ] || set -- "$@" --api-key "$key"
        exec sglang serve --model-path "$model" --grammar-backend oc --enable-metrics "$@" --host "$host" --port "$port"
        ;;
    *)
        echo "The engine must be vllm or sglang, not $engine." >&2
        exit 2
        ;;
esac
