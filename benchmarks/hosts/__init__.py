"""Benchmarks through vLLM, SGLang and Transformers."""
