import subprocess
import sys

import numpy as np
import pytest
import torch

import ridgelab as rl
from ridgelab.image_processing.filters import (
    blur_image,
    compute_distance_transform,
    dilate_mask,
    to_uint8,
    to_unit_range,
)
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.renderers import METHODS
from ridgelab.synthesis.renderers.blending import BlendRenderer
from ridgelab.synthesis.renderers.style_transfer import transfer_style
from ridgelab.synthesis.styles.appearance import Appearance
from ridgelab.synthesis.styles.background_sets import sample_background
from ridgelab.synthesis.styles.bank import BankEntry, StyleBank

PROMPT = "white tape + black wetwop, high"
SINGLE_PRINT = {"contact_region": "pad", "frame_offset": 0, "distractor_count": 0, "clutter_level": 0}
PLUGIN = "def render(guidance, appearance, rng):\n    return 0.5 - guidance.signal / 2\n"


def measure_grain(image, mask):
    return (image - blur_image(image, 1))[mask].std() / (image - blur_image(image, 6))[mask].std()


def test_methods_render_one_contact_differently(finger, slap):
    first, *others = (rl.render(finger, PROMPT, seed=2, method=method, size=400, **SINGLE_PRINT) for method in METHODS)
    assert [impression.method for impression in (first, *others)] == list(METHODS)
    for other in others:
        assert np.array_equal(other.guidance.signal, first.guidance.signal)
        assert other.minutiae[["id", "x", "y"]].equals(first.minutiae[["id", "x", "y"]])
        assert np.abs(other.image.astype(int) - first.image)[first.mask].mean() > 3
        assert rl.match(other, slap) > 5


def test_user_renderer_may_be_plugin_file_or_object(finger, tmp_path):
    class InkRenderer:
        def render(self, guidance, appearance, rng):
            return to_uint8(0.5 - guidance.signal.numpy() / 2)

    (path := tmp_path / "ink.py").write_text(PLUGIN)
    from_file, from_object = (rl.render(finger, PROMPT, method=method) for method in (path, InkRenderer()))
    assert (from_file.method, from_object.method) == ("ink.py", "InkRenderer")
    assert np.array_equal(from_file.image, from_object.image)
    assert from_file.minutiae["visible"].mean() > 0.7


def test_dataset_of_edited_plugin_is_not_resumed(tmp_path):
    (path := tmp_path / "ink.py").write_text(PLUGIN)
    options = {"fingers": 1, "styles": "glass + black powder", "method": str(path)}
    assert rl.generate(tmp_path / "out", **options)["method"].tolist() == ["diffusion", "ink.py"]
    path.write_text(PLUGIN.replace("/ 2", "/ 3"))
    with pytest.raises(rl.RidgelabError, match="different weights"):
        rl.generate(tmp_path / "out", **options)


@pytest.mark.parametrize("image", [None, np.zeros((9, 9)), np.full((512, 512), 200.0), np.full((512, 512), np.nan)])
def test_invalid_output_of_user_renderer_is_refused(finger, image):
    with pytest.raises(rl.RidgelabError, match=r"render must return an array of shape \(512, 512\)"):
        rl.render(finger, PROMPT, method=lambda *_: image)


def test_blend_weight_spans_range_of_paper(latent):
    appearance = Appearance(torch.zeros(512, 512), True, 0.5, ())
    is_background = ~dilate_mask(latent.guidance.deposit_mask.numpy(), 2)
    images = (BlendRenderer().render(latent.guidance, appearance, np.random.default_rng(seed)) for seed in range(30))
    alphas = [image[is_background].mean() for image in images]
    assert 0.3 <= min(alphas) < 0.4 < 0.7 < max(alphas) <= 0.8


def test_style_transfer_copies_grain_and_tone_of_reference(slap):
    image, interior = to_unit_range(slap.image), compute_distance_transform(slap.mask) > 20
    smooth = blur_image(image, 1.6)[224:288, 224:288]
    noisy = np.clip(smooth + np.random.default_rng(0).normal(0, 0.12, smooth.shape), 0, 1).astype(np.float32)
    from_smooth, from_noisy, from_dark = (
        transfer_style(torch.from_numpy(image), slap.guidance.mask, reference).numpy()
        for reference in (smooth, noisy, 0.5 * smooth)
    )
    assert measure_grain(from_noisy, interior) > 1.5 * measure_grain(from_smooth, interior)
    assert from_dark[interior].mean() < from_smooth[interior].mean() - 0.1


def test_style_transfer_copies_no_ridges_of_reference(slap):
    other_finger = rl.new_finger("left loop", seed=8)
    stylised = rl.render(other_finger, "high", reference=slap.image, method="style-transfer")
    assert rl.match(stylised, slap) < 2.5 < 5 < rl.match(stylised, rl.render(other_finger, "plain"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_style_transfer_of_rolled_print_needs_under_4_gb():
    script = (
        "import ridgelab as rl; rl.render(rl.new_finger(), 'rolled, glass, black powder', method='style-transfer');"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 4e6


def test_background_sets_differ_and_prefer_user_bank():
    def sample_backgrounds(name, bank):
        contexts = (RenderContext((512, 512), np.random.default_rng(seed)) for seed in range(8))
        return [sample_background(name, bank, context).numpy() for context in contexts]

    plain, text = sample_backgrounds("plain", StyleBank()), sample_backgrounds("text", StyleBank())
    plain_stroke_fraction, text_stroke_fraction = (
        np.median([np.mean(blur_image(image, 1) < blur_image(image, 15) - 0.15) for image in images])
        for images in (plain, text)
    )
    assert text_stroke_fraction > 0.01 > plain_stroke_fraction
    backgrounds = [np.full((512, 512), 77, np.uint8), to_uint8(max(text, key=np.std))]
    bank = StyleBank(
        BankEntry(embedding=None, tone=None, background=image, pressure=0.5, style="a + b") for image in backgrounds
    )
    assert {to_uint8(image).max() for image in sample_backgrounds("plain", bank)} == {77}
    assert {int(to_uint8(image).sum()) for image in sample_backgrounds("text", bank)} == {backgrounds[1].sum()}


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("CrossMatch", {"method": "style-transfer"}, "needs an image"),
        (PROMPT, {"backgrounds": "text"}, "is for the methods style-transfer and blend"),
        (PROMPT, {"method": "blend", "backgrounds": "txt"}, "nearest known: 'text'"),
    ],
)
def test_unsupported_request_to_method_is_refused(finger, prompt, options, message):
    with pytest.raises(rl.RidgelabError, match=message):
        rl.render(finger, prompt, **options)
