"""Rendering on CUDA, and on an emulated accelerator that shares no memory with the host."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import ridgelab as rl
from ridgelab.core.devices import ACCELERATOR_BATCH_SIZE, choose_device
from ridgelab.formats.images import read_map
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.renderers import METHODS
from ridgelab.synthesis.scene.surfaces import TEXTURES
from ridgelab.synthesis.styles.catalogue import load_catalogue

PLAIN_SCENE = {"distractor_count": 0, "clutter_level": 0}  # the emulated device is slow


class EmulatedTensor(torch.Tensor):
    """A tensor on the `meta` device whose values only `EmulatedDevice` can read."""

    def __new__(cls, host_tensor):
        with torch.inference_mode(False):
            tensor = cls._make_wrapper_subclass(
                cls, host_tensor.shape, host_tensor.stride(), dtype=host_tensor.dtype, device="meta"
            )
        tensor.host_tensor = host_tensor
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return EmulatedDevice().__torch_dispatch__(operation, types, arguments, options)


class EmulatedDevice(TorchDispatchMode):
    """Makes `meta` behave as a GPU does: it computes, refuses CPU operands, and cannot be read by NumPy."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation is torch.ops.aten._has_compatible_shallow_copy_type.default:  # called when a model is moved
            return False
        options = dict(options or {})
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.Tensor)]
        has_device_input = any(isinstance(tensor, EmulatedTensor) for tensor in tensors)
        if has_device_input and any(tensor.ndim and not isinstance(tensor, EmulatedTensor) for tensor in tensors):
            raise RuntimeError(f"{operation} was given tensors of two devices")
        has_device_output = options["device"].type == "meta" if options.get("device") else has_device_input
        options |= {"device": torch.device("cpu")} if options.get("device") else {}
        unwrapped, options = tree_map_only(EmulatedTensor, lambda tensor: tensor.host_tensor, (arguments, options))
        result = operation(*unwrapped, **options)
        if operation._schema.is_mutable and result is unwrapped[0]:
            return arguments[0]
        return tree_map_only(torch.Tensor, EmulatedTensor, result) if has_device_output else result


@pytest.fixture(autouse=True)
def use_float32(monkeypatch):
    """The emulated device has no bfloat16, so the CPU must not use it either."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)


@pytest.fixture
def emulated_device(monkeypatch):
    # A dispatch mode is thread-local, and with MPS all jobs run on the calling thread.
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    with EmulatedDevice():
        yield
    choose_device.cache_clear()


@pytest.fixture(
    params=["meta", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]
)
def device(request):
    if request.param == "meta":
        request.getfixturevalue("emulated_device")
    return request.param


def assert_equal_up_to_rounding(actual, expected, device):
    """Mixed precision on a GPU changes gray levels slightly, and never the geometry."""
    tolerance = 3 if device == "cuda" else 0.01
    assert np.mean(actual.mask != expected.mask) < 1e-4
    assert np.abs(actual.image.astype(int) - expected.image)[actual.mask].mean() < tolerance
    assert 255 * np.abs(actual.clarity - expected.clarity)[actual.mask].mean() < 2 * tolerance
    assert actual.minutiae[["id", "x", "y", "angle"]].equals(expected.minutiae[["id", "x", "y", "angle"]])


def test_emulated_device_refuses_host_operands(emulated_device):
    tensor = torch.ones(3, device="meta")
    assert (tensor + tensor).cpu().tolist() == [2, 2, 2]
    with pytest.raises(RuntimeError, match="two devices"):
        tensor + torch.ones(3)
    with pytest.raises((RuntimeError, TypeError)):
        tensor.numpy()


def test_every_texture_equals_cpu_result(device):
    for name, render_texture in TEXTURES.items():
        expected, actual = (
            render_texture(RenderContext((150, 203), np.random.default_rng(1), choose_device(device_name)), 0.3)
            for device_name in ("cpu", device)
        )
        assert (actual.device.type, actual.shape) == (device, (150, 203)), name
        assert (expected - actual.cpu()).abs().mean() < 1e-3, name


def test_every_process_and_contact_effect_equals_cpu_result(finger, device):
    catalogue, counts = load_catalogue(), Counter()
    for seed, style in enumerate(catalogue.latent_styles[::2] + catalogue.latent_styles[1::2]):
        factors = (
            {"motion_type": "twist", "distractor_count": 1, "tonal_reversal_fraction": 0.5}
            if seed == 0
            else PLAIN_SCENE
        )
        process = catalogue.techniques.get(style.split(" + ")[1], catalogue.techniques["ink"]).process
        if counts[process]:
            continue
        render = partial(rl.render, finger, f"{style}, low", seed=seed, size=(250, 222), method="simulation", **factors)
        assert_equal_up_to_rounding(latent := render(device=device), render(device="cpu"), device)
        counts[process] += 1
        counts["smear"] += latent.motion_type in ("drag", "twist")
        counts.update({"distractor": latent.overlap_mask is not None, "reversal": bool(latent.guidance.reversal.any())})
        if len(+counts) == 6 + 3:
            return
    pytest.fail(f"not every process and effect occurred: {counts}")


def test_cluttered_photograph_equals_cpu_result(finger, device):
    factors = {"image_mode": "photograph", "clutter_level": 1, "motion_type": "slippage", "is_mirrored": True}
    render = partial(rl.render, finger, "random texture, ink", size=(250, 222), method="simulation", **factors)
    assert_equal_up_to_rounding(render(device=device), render(device="cpu"), "cuda")  # JPEG amplifies rounding


def test_stream_yields_cpu_crops_on_device(device):
    options = {"size": 64, "batch_size": 3, "targets": "all", "labelled_prints": "all", "crops_per_finger": 2}
    actual, expected = (next(iter(rl.PrintStream(device=name, **options))) for name in (device, "cpu"))
    for name in ("image", "mask", "clarity", "ridge_period_map"):
        assert actual[name].device.type == device
        assert (actual[name].cpu().float() - expected[name].float()).abs().mean() < 0.01, name


def test_ink_at_1000_ppi_equals_cpu_result(finger, device):
    render = partial(rl.render, finger, "inked card", size=(500, 444), output_ppi=1000)
    assert_equal_up_to_rounding(render(device=device), render(device="cpu"), device)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "simulation"])
@pytest.mark.parametrize("has_reference", [False, True], ids=["simulated style", "reference"])
def test_every_method_equals_cpu_result(finger, slap, device, method, has_reference):
    style = {"reference": slap.image[:320]} if has_reference else {"prompt": "glass, black powder"}
    render = partial(rl.render, finger, **style, size=200, method=method)
    assert_equal_up_to_rounding(render(device=device), render(device="cpu"), device)


def test_contact_renders_on_another_device(finger, device):
    render = partial(rl.render, rl.simulate_contact(finger, device="cpu"), "glass, black powder", method="simulation")
    assert_equal_up_to_rounding(render(device=device), render(device="cpu"), device)


def test_batched_dataset_equals_cpu_dataset(device, tmp_path):
    options = {"fingers": 1, "styles": "glass + black powder; CrossMatch; newspaper + DFO", "contact_area": 0.4}
    batched, single = (rl.generate(tmp_path / name, device=name, **options) for name in (device, "cpu"))
    for actual, expected in zip(batched["image"], single["image"], strict=True):
        differences = np.abs(read_map(actual).astype(int) - read_map(expected))
        assert differences.mean() < 3 if device == "cuda" else differences.max() <= 1


def test_interrupted_batch_resumes_to_same_files(device, read_directory_files, tmp_path, monkeypatch):
    class BatchDependentRenderer:
        """The batch size shows in the image, as a device's rounding could."""

        def render(self, *arguments):
            return self.render_batch([arguments])[0]

        def render_batch(self, inputs):
            return [appearance.background * (1 - 0.01 * len(inputs)) for _, appearance, _ in inputs]

    options = {"fingers": 1, "styles": "white tape + black wetwop", "impressions": ACCELERATOR_BATCH_SIZE + 1}
    options |= {
        "contact_area": 0.1,
        "method": BatchDependentRenderer(),
        "device": device,
        "factors": PLAIN_SCENE,
        "targets": "none",
    }
    rl.generate(tmp_path, **options)
    expected = read_directory_files(tmp_path)
    for path in sorted(tmp_path.glob("images/*/white*"))[:3]:
        path.unlink()
    rl.generate(tmp_path, **options)
    assert read_directory_files(tmp_path) == expected
