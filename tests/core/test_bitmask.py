"""Both kernels against a plain torch expression, and what `apply_bitmask` refuses."""

import importlib
import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import oc_backend as oc
from oc_backend.core.api.logits import Masking

ROOT = Path(__file__).parents[2]
DTYPES = [torch.float16, torch.bfloat16, torch.float32]


@pytest.fixture
def kernels(monkeypatch):
    pytest.importorskip("triton")
    if not importlib.util.find_spec("oc_backend.triton_kernels"):  # A checkout that is built but not installed.
        monkeypatch.setattr(oc, "__path__", [*oc.__path__, str(ROOT)])
    return importlib.import_module("oc_backend.triton_kernels.bitmask")


@pytest.fixture
def interpreter(kernels, monkeypatch):
    from triton.runtime.interpreter import InterpretedFunction

    monkeypatch.setattr(kernels, "mask_logits", InterpretedFunction(kernels.mask_logits.fn))
    return kernels


@pytest.fixture(params=["cpu", "interpreter", "gpu"])
def apply(request):
    """`apply_bitmask` for host tensors, by way of each kernel."""
    if request.param == "cpu":
        return oc.apply_bitmask
    if request.param == "gpu" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    kernels = request.getfixturevalue("kernels" if request.param == "gpu" else "interpreter")

    def interpreted(logits, bitmask, rows=None, mask_rows=None):
        masking = Masking(logits, bitmask, rows, mask_rows)
        kernels.launch(logits, bitmask, rows, mask_rows, masking.count, masking.repeats_a_row())

    def on_gpu(logits, bitmask, *indices):
        copy = torch.empty_strided(logits.shape, logits.stride(), dtype=logits.dtype, device="cuda").copy_(logits)
        oc.apply_bitmask(copy, bitmask, *(each.cuda() if torch.is_tensor(each) else each for each in indices))
        logits.copy_(copy)

    return on_gpu if request.param == "gpu" else interpreted


def random_masks(words):
    """Rows that are empty, full, sparse, nearly full, even, and made of runs."""
    random = np.random.default_rng(words)
    bits = random.random((6, words * 32)) < np.array([0, 1, 0.003, 0.997, 0.5, 0])[:, None]
    bits[5] = np.repeat(random.random(words) < 0.5, 1500)[: words * 32]
    return np.packbits(bits, axis=1, bitorder="little").view(np.int32)


def random_logits(rows, width, dtype=torch.float32):
    logits = torch.randn(rows, width, generator=torch.Generator().manual_seed(width)).to(dtype)
    logits[:, ::7] = torch.nan
    logits[:, 3::11] = torch.inf
    return logits


def expected(logits, bitmask, pairs):
    column = torch.arange(logits.shape[1])
    padded = torch.nn.functional.pad(torch.tensor(np.array(bitmask)), (0, logits.shape[1]))
    allowed = (padded[:, column // 32] >> (column % 32)) & 1 == 1
    result = logits.clone()
    for row, mask_row in pairs:
        result[row] = torch.where(allowed[mask_row], result[row], -torch.inf)
    return result


def assert_same(actual, wanted):
    torch.testing.assert_close(actual, wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("width", "words"), [(1, 1), (31, 1), (33, 2), (1024, 32), (4096, 128), (9001, 282), (9001, 40), (4100, 300)]
)
def test_masks_any_width_and_touches_nothing_around_it(apply, dtype, width, words):
    whole = random_logits(13, width + 8, dtype)
    wanted = whole.clone()
    window = (slice(1, None, 2), slice(3, 3 + width))
    bitmask = random_masks(words + 2)[:, 1:-1]
    wanted[window] = expected(whole[window], bitmask, zip(range(6), range(6), strict=True))
    apply(whole[window], bitmask)
    assert_same(whole, wanted)


@pytest.mark.parametrize("kind", [list, tuple, np.array, torch.tensor, lambda rows: torch.tensor(rows).int()])
@pytest.mark.parametrize(("rows", "mask_rows"), [([4, 2], None), ([7, 0, 3], [4, 4, 2]), (None, [4, 3, 2, 1] * 2)])
def test_row_numbers(apply, kind, rows, mask_rows):
    logits, bitmask = random_logits(8, 4200), torch.from_numpy(random_masks(132))
    wanted = expected(logits, bitmask.numpy(), zip(rows or range(8), mask_rows or rows, strict=True))
    apply(logits, bitmask, rows and kind(rows), mask_rows and kind(mask_rows))
    assert_same(logits, wanted)


def test_a_row_named_twice_gets_both_masks(apply):
    logits, bitmask = random_logits(2, 4096), random_masks(128)
    wanted = expected(logits, bitmask, [(1, 3), (1, 4)])
    apply(logits, bitmask, [1, 1], [3, 4])
    assert_same(logits, wanted)


def test_minus_one_in_a_tensor_skips_its_pair(apply):
    logits, bitmask = random_logits(3, 100), random_masks(4)
    wanted = expected(logits, bitmask, [(1, 4)])
    apply(logits, bitmask, torch.tensor([-1, 9, 1, 9, 2, 9])[::2], torch.tensor([0, 4, -1]))
    assert_same(logits, wanted)


def test_nothing_to_do(apply):
    logits = torch.ones(2, 40)
    apply(logits, random_masks(2), [])
    apply(logits[:0], random_masks(2))
    apply(logits[:, :0], random_masks(2))
    assert logits.eq(1).all()


def test_the_gpu_kernel_skips_row_numbers_that_nobody_could_check(interpreter):
    whole = torch.ones(6, 64)
    rows, mask_rows = torch.tensor([2, -2, 0, 0, 2**32, 1]), torch.tensor([0, 0, 1, -2, 0, 0])
    interpreter.launch(whole[2:4], torch.zeros(5, 2, dtype=torch.int32)[2:3], rows, mask_rows, 6, False)
    assert whole.isinf().sum(1).tolist() == [0, 0, 0, 64, 0, 0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_numpy_logits_with_rows_in_reverse(dtype):
    logits, bitmask = random_logits(6, 2100, dtype), random_masks(66)
    wanted = expected(logits, bitmask, [(5 - row, row) for row in range(6)])
    bitmask.flags.writeable = False
    oc.apply_bitmask(logits.numpy()[::-1], bitmask)
    assert_same(logits, wanted)


def test_logits_that_carry_a_gradient():
    logits = torch.ones(1, 3, requires_grad=True) * 2
    oc.apply_bitmask(logits, np.array([[0b101]], dtype=np.int32))
    assert logits.tolist() == [[2, -torch.inf, 2]]


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize(("dtype", "group", "indexed"), [("fp16", 8, False), ("bf16", 8, True), ("fp32", 4, True)])
def test_compiles_ahead_of_time_with_wide_accesses(kernels, architecture, dtype, group, indexed):
    import triton
    from triton.backends.compiler import GPUTarget

    names = kernels.mask_logits.arg_names
    constants = {"BLOCK": kernels.BLOCK, "GROUP": group, "BLEND": True}
    constants |= {} if indexed else {"rows": None, "mask_rows": None}
    types = {"logits": f"*{dtype}", "bitmask": "*i32", "rows": "*i64", "mask_rows": "*i32"}
    signature = dict.fromkeys(names, "i32") | types | dict.fromkeys(constants, "constexpr")
    aligned = {(names.index(name),): [["tt.divisibility", 16]] for name in ("logits", "logits_stride")}
    source = triton.compiler.ASTSource(triton.JITFunction(kernels.mask_logits.fn), signature, constants, aligned)
    compiled = triton.compile(source, GPUTarget("cuda", architecture, 32), {"num_warps": kernels.WARPS})
    assert compiled.asm["cubin"]
    assert "ld.global.v4" in compiled.asm["ptx"]
    assert "st.global.v4" in compiled.asm["ptx"]


def test_the_kernels_refuse_the_name_that_triton_owns():
    result = subprocess.run([sys.executable, "-c", "import triton_kernels"], cwd=ROOT, capture_output=True, text=True)
    assert "ImportError: this folder is oc_backend.triton_kernels" in result.stderr


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"logits": [[0.0]]}, TypeError, "NumPy array or a torch tensor"),
        ({"logits": b"1234"}, TypeError, "not bytes"),
        ({"logits": np.ones((2, 64))}, TypeError, "not float64"),
        ({"logits": np.ones((2, 64), ">f4")}, TypeError, "not >f4"),
        ({"logits": np.zeros(513, np.uint8)[1:].view(np.float32).reshape(2, 64)}, TypeError, "aligned"),
        ({"logits": torch.ones(2, 64, dtype=torch.int32)}, TypeError, "not torch.int32"),
        ({"logits": torch.ones(64)}, ValueError, "two dimensions"),
        ({"logits": np.ones((1, 2, 64), np.float32)}, ValueError, "two dimensions"),
        ({"logits": torch.ones(64, 2).T}, ValueError, "contiguous"),
        ({"logits": np.ones((2, 64), np.float32)[:, ::-1]}, ValueError, "contiguous"),
        ({"logits": torch.ones(1, 64).expand(2, 64)}, ValueError, "overlap"),
        ({"logits": read_only(np.ones((2, 64), np.float32))}, ValueError, "read-only"),
        ({"bitmask": None}, TypeError, "not NoneType"),
        ({"bitmask": np.zeros((3, 2), np.int64)}, TypeError, "int32, not int64"),
        ({"bitmask": np.zeros((3, 4), np.int32)[:, ::2]}, ValueError, "contiguous"),
        ({"bitmask": np.zeros((3, 0), np.int32)}, ValueError, "no columns"),
        ({"bitmask": np.zeros((1, 2), np.int32)}, IndexError, "bitmask has 1 rows"),
        ({"bitmask": torch.zeros(3, 2, dtype=torch.int32, device="meta")}, ValueError, "bitmask is on meta"),
        ({"rows": [0, 2]}, IndexError, "rows holds 2, but logits has 2 rows"),
        ({"rows": [0, -1]}, IndexError, "rows holds -1"),
        ({"rows": [0, 2**70]}, IndexError, "rows holds"),
        ({"rows": torch.tensor([0, -2])}, IndexError, "rows holds -2"),
        ({"rows": [0, 1.0]}, TypeError, "not float"),
        ({"rows": np.array([True, False])}, TypeError, "not bool"),
        ({"rows": torch.tensor([True, False])}, TypeError, "int32 or int64"),
        ({"rows": torch.tensor([[0]])}, TypeError, "one dimension"),
        ({"rows": 1}, TypeError, "not int"),
        ({"mask_rows": [0, 3]}, IndexError, "mask_rows holds 3"),
        ({"mask_rows": [0]}, ValueError, "1 entries for 2 rows"),
    ],
)
def test_misuse_raises_before_anything_is_written(change, error, message):
    logits = torch.ones(2, 64)
    with pytest.raises(error, match=message):
        oc.apply_bitmask(**{"logits": logits, "bitmask": np.zeros((3, 2), np.int32), **change})
    assert logits.eq(1).all()


@pytest.mark.parametrize(("size", "words"), [(1, 1), (32, 1), (33, 2)])
def test_a_new_bitmask_allows_everything(size, words):
    bitmask = oc.allocate_bitmask(2, size)
    assert (bitmask.dtype, bitmask.tolist()) == (np.int32, [[-1] * words] * 2)


@pytest.mark.parametrize(("rows", "size"), [(-1, 5), (1, 0)])
def test_a_bitmask_needs_a_shape(rows, size):
    with pytest.raises(ValueError, match="a bitmask needs"):
        oc.allocate_bitmask(rows, size)
