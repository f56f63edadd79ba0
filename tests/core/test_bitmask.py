"""Each way of applying a bitmask against a plain torch expression, and what `apply_bitmask` refuses."""

import numpy as np
import pytest
import torch
from devices import DTYPES, assert_same, expected, moved, random_logits, random_masks
from devices import way as way

import oc_backend as oc
from oc_backend.core.api import kernels
from oc_backend.core.api.bitmask import apply_on_device
from oc_backend.core.api.logits import Masking


@pytest.fixture
def apply(way):
    """`apply_bitmask` for host tensors, by each way."""

    def as_on_a_device(logits, bitmask, rows=None, mask_rows=None):
        apply_on_device(Masking(logits, bitmask, rows, mask_rows), logits, bitmask, rows, mask_rows)

    def on_gpu(logits, bitmask, *indices):
        with moved(logits, way.device) as copy:
            oc.apply_bitmask(copy, bitmask, *(each.cuda() if torch.is_tensor(each) else each for each in indices))

    return oc.apply_bitmask if way.is_host else on_gpu if way.device == "cuda" else as_on_a_device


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


def test_a_device_skips_row_numbers_that_nobody_could_check(way):
    whole = torch.ones(6, 64, device=way.device)
    rows, mask_rows = torch.tensor([[2, -2, 0, 0, 2**32, 1], [0, 0, 1, -2, 0, 0]], device=way.device)
    bitmask = torch.zeros(5, 2, dtype=torch.int32, device=way.device)[2:3]
    kernels.choose(whole.device, whole.dtype, 64, "dense").apply_dense(whole[2:4], bitmask, rows, mask_rows, 6, False)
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
