"""Compact masks on each kind of device, the kernels' check, and their compile. `make gpu-check` runs this file."""

import logging
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from devices import DTYPES, ROOT, assert_same, expected, moved, random_logits, random_masks, triton_module
from devices import way as way

import oc_backend as oc
from oc_backend.core.api import kernels, torch_masks
from oc_backend.core.api.compact.masks import MOST_FLIPS
from oc_backend.core.api.compact.receiver import Receiver
from oc_backend.core.api.compact.sender import Sender
from oc_backend.core.api.compact.store import TASK_INTS, StaleMasks

CPU = torch.device("cpu")


def near(rows, random):
    """Some of these rows, each with no flips, or with about as many as a difference can hold."""
    found = rows[random.integers(len(rows), size=6)].view(np.uint32)
    for row in found:
        for token in random.integers(32 * len(row), size=random.choice([0, 0, 1, MOST_FLIPS, MOST_FLIPS + 1])):
            row[token >> 5] ^= np.uint32(1 << (token & 31))
    return found.view(np.int32)


def send(sender, receiver, bitmask, stride=1):
    sender.begin(len(bitmask) // stride, stride)
    sender.put(0, bitmask)
    masks = pickle.loads(pickle.dumps(sender.finish()))
    receiver.store.receive(masks)
    return masks


def apply(way, receiver, logits, masks, places=None, bounds=None):
    bounds = bounds and torch.tensor(bounds, dtype=torch.int32, device=way.device)
    with moved(logits, way.device) as copy:
        (receiver.apply if way.is_host or copy.is_cuda else receiver.apply_on_device)(copy, masks, places, bounds)


@pytest.mark.parametrize(
    ("dtype", "width", "words", "slots"),
    [
        (torch.float32, 33, 2, 4),
        (torch.float16, 4096, 128, 0),
        (torch.bfloat16, 4200, 132, 4),
        (torch.float32, 8200, 300, 3),
        (torch.bfloat16, 4500, 141, 100),
    ],
)
def test_steps_give_the_logits_of_whole_rows(way, dtype, width, words, slots, seeds):
    random, sender, receiver = np.random.default_rng(width), Sender(32 * words, 4 * words * slots), Receiver()
    for step in seeds(40 if way.is_host or way.device == "cuda" else 6):
        bitmask = near(random_masks(words), random)
        masks = send(sender, receiver, bitmask, stride=2)
        if step % 5 == 2:  # This worker has none of the step's requests.
            continue
        places, bounds, pairs = None, None, [(row, row) for row in range(6)]
        if step % 2:
            places, bounds = random.permutation(np.arange(-1, 4))[:3].tolist(), [0, *random.integers(3, size=4)]
            bounds = np.cumsum(bounds).tolist()
            pairs = [
                (row, 2 * request + row - bounds[place])
                for request, place in enumerate(places)
                for row in (range(bounds[place], bounds[place + 1]) if place >= 0 else ())
            ]
        whole = random_logits(10, width + 16, dtype)
        wanted, window = whole.clone(), (slice(1, 9), slice(step % 3, step % 3 + width))
        wanted[window] = expected(whole[window], bitmask, pairs)
        apply(way, receiver, whole[window], masks, places, bounds)
        assert_same(whole, wanted)


def test_columns_past_the_masks_are_denied_and_free_rows_are_left(way):
    receiver, logits = Receiver(), torch.ones(2, 4200)
    apply(way, receiver, logits, send(Sender(64, 1000), receiver, np.array([[-1, -1], [-1, 1]], np.int32)))
    assert logits.isfinite().sum(1).tolist() == [4200, 33]


def test_a_new_sender_replaces_the_rows_on_the_device(way):
    receiver = Receiver()
    for bitmask in (random_masks(128), random_masks(128)[::-1], random_masks(100)):
        masks, logits = send(Sender(32 * bitmask.shape[1], 8000), receiver, bitmask), random_logits(6, 3000)
        wanted = expected(logits, bitmask, zip(range(6), range(6), strict=True))
        apply(way, receiver, logits, masks)
        assert_same(logits, wanted)


def test_masks_whose_bases_may_be_gone_are_not_applied(way):
    sender, receiver, logits = Sender(4096, 3 * 512), Receiver(), torch.ones(1, 4096)
    old = send(sender, receiver, random_masks(128)[4:5])
    send(sender, receiver, random_masks(128)[5:])
    with pytest.raises(StaleMasks):
        apply(way, receiver, logits, old)
    assert logits.eq(1).all()


def test_a_step_is_one_launch_and_one_copy(monkeypatch):
    module, calls = triton_module(monkeypatch, interpreted=True), []
    monkeypatch.setattr(kernels, "choose", lambda *_: module)
    sender, receiver, bitmask = Sender(4096, 8000), Receiver(), random_masks(128)
    logits, bounds = torch.ones(6, 4096), torch.tensor([0, 3, 6])
    receiver.apply_on_device(logits, send(sender, receiver, bitmask, 3), [1, 0], bounds)
    masks = send(sender, receiver, bitmask[::-1], 3)
    monkeypatch.setattr(module.mask_compact, "run", lambda *_, grid, **__: calls.append(grid))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        receiver.apply_on_device(logits, masks, [1, 0], bounds)
    operations = [event.name for event in profile.events() if event.name.startswith("aten::")]
    assert calls == [(5, 1)] and operations.count("aten::empty") == 1
    assert set(operations) <= {"aten::empty", "aten::to", "aten::detach", "aten::resolve_conj", "aten::resolve_neg"}


@pytest.fixture
def checked(monkeypatch):
    """The Triton module, as if the CPU were a GPU that nothing has been chosen for."""
    monkeypatch.setattr(kernels, "_chosen", {})
    monkeypatch.setattr(kernels, "has_triton", lambda device: True)
    return triton_module(monkeypatch, interpreted=True)


@pytest.mark.parametrize("form", ["dense", "compact"])
@pytest.mark.parametrize(("dtype", "width"), [(torch.bfloat16, 4133), (torch.float32, 3)])
def test_a_sound_kernel_passes_its_check(checked, form, dtype, width):
    assert kernels.choose(CPU, dtype, width, form) is checked


def test_a_workers_first_step_finds_the_check_done(checked, monkeypatch, caplog):
    receiver, bitmask, logits = Receiver(), random_masks(4), random_logits(6, 100, torch.bfloat16)
    with caplog.at_level(logging.INFO):
        receiver.check("cpu", [torch.bfloat16, torch.bfloat16, torch.float32], 100)
    assert ["matches plain torch" in message for message in caplog.messages] == [True, True]
    monkeypatch.setattr(kernels, "_checked", None)
    wanted = expected(logits, bitmask, zip(range(6), range(6), strict=True))
    receiver.apply_on_device(logits, send(Sender(100, 1000), receiver, bitmask), None, None)
    assert_same(logits, wanted)


def test_a_device_without_triton_is_never_read_from():
    """Tensors on the meta device have no values, so any copy to the host would raise."""
    receiver, sender, bitmask = Receiver(), Sender(4096, 4 * 512), random_masks(128)
    logits, rows = torch.empty(6, 4000, device="meta"), torch.empty(4, dtype=torch.int32, device="meta")
    oc.apply_bitmask(logits, bitmask, rows)
    for each in (bitmask, bitmask[::-1]):
        receiver.apply(logits, send(sender, receiver, each, 2), [2, 0, 1], rows)
    assert logits._version == 3


@pytest.mark.parametrize("form", ["dense", "compact"])
@pytest.mark.parametrize("fault", ["raises", "does nothing", "misses the last column", "writes past the row"])
def test_a_faulty_kernel_is_logged_once_and_replaced(checked, monkeypatch, caplog, form, fault):
    def faulty(logits, *arguments):
        if fault == "raises":
            raise RuntimeError("ptxas failed")
        if fault != "does nothing":
            getattr(torch_masks, f"apply_{form}")(logits[:, :-1] if "misses" in fault else logits, *arguments)
        if "past" in fault and logits.stride(0) > logits.shape[1]:
            logits.as_strided((1,), (1,), logits.shape[1]).fill_(-torch.inf)

    monkeypatch.setattr(checked, f"apply_{form}", faulty)
    with caplog.at_level(logging.WARNING):
        assert [kernels.choose(CPU, torch.float16, 100, form) for _ in range(2)] == [torch_masks] * 2
    (message,) = caplog.messages
    assert "plain torch applies them" in message and ("ptxas failed" if fault == "raises" else "differ") in message


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("form", ["dense", "compact"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [50_257, 151_936])
def test_the_kernels_pass_their_check_on_the_gpu(monkeypatch, form, dtype, width):
    module = triton_module(monkeypatch, interpreted=False)
    assert kernels.choose(torch.device("cuda", 0), dtype, width, form) is module


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_steps_never_wait_for_the_gpu_and_may_change_streams(monkeypatch):
    triton_module(monkeypatch, interpreted=False)
    random, sender, receiver, steps = np.random.default_rng(0), Sender(4096, 4 * 512), Receiver(), []
    receiver.check("cuda", [torch.float32], 4096)
    streams, all_logits = [torch.cuda.Stream() for _ in range(2)], torch.ones(50, 6, 4096, device="cuda")
    torch.cuda.synchronize()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for step, logits in enumerate(all_logits):
            steps.append(near(random_masks(128), random))
            with torch.cuda.stream(streams[step % 2]):
                receiver.apply(logits, send(sender, receiver, steps[-1]))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    for logits, bitmask in zip(all_logits.cpu(), steps, strict=True):
        assert_same(logits, expected(torch.ones(6, 4096), bitmask, zip(range(6), range(6), strict=True)))


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize("name", ["mask_dense", "mask_compact"])
@pytest.mark.parametrize(("dtype", "group", "indexed"), [("fp16", 8, False), ("bf16", 8, True), ("fp32", 4, True)])
def test_compiles_ahead_of_time_with_wide_accesses(monkeypatch, architecture, name, dtype, group, indexed):
    module = triton_module(monkeypatch, interpreted=False)
    import triton
    from triton.backends.compiler import GPUTarget

    kernel = getattr(module, name)
    constants = {"BLOCK": module.BLOCK, "GROUP": group, "BLEND": True, "TASK_INTS": TASK_INTS}
    constants |= {} if indexed else dict.fromkeys(["rows", "mask_rows", "bounds"])
    constants = {each: constants[each] for each in kernel.arg_names if each in constants}
    types = dict.fromkeys(["bitmask", "mask_rows", "bases", "work", "bounds"], "*i32")
    types |= {"logits": f"*{dtype}", "rows": "*i64"} | dict.fromkeys(constants, "constexpr")
    signature = {each: types.get(each, "i32") for each in kernel.arg_names}
    aligned = {(kernel.arg_names.index(each),): [["tt.divisibility", 16]] for each in ("logits", "logits_stride")}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    compiled = triton.compile(source, GPUTarget("cuda", architecture, 32), {"num_warps": module.WARPS})
    assert compiled.asm["cubin"]
    assert "ld.global.v4" in compiled.asm["ptx"]
    assert "st.global.v4" in compiled.asm["ptx"]


def test_the_kernels_refuse_the_name_that_triton_owns():
    result = subprocess.run([sys.executable, "-c", "import triton_kernels"], cwd=ROOT, capture_output=True, text=True)
    assert "ImportError: this folder is oc_backend.triton_kernels" in result.stderr


def test_the_kernels_need_no_library_but_numpy_and_torch():
    others = ["cachetools", "jsonschema_specifications", "prometheus_client", "regex"]
    code = f"import sys; sys.modules.update(dict.fromkeys({others})); import oc_backend.core.api.compact.receiver"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
