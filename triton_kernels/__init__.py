"""GPU kernels, installed as `oc_backend.triton_kernels`.

The bare name belongs to the Triton project, and vLLM prefers any importable `triton_kernels` to the copy that it
bundles. So this folder refuses that name, which it would take whenever the repository's root is on `sys.path`.
"""

if __name__ == "triton_kernels":
    raise ImportError("this folder is oc_backend.triton_kernels, not the Triton project's triton_kernels")
