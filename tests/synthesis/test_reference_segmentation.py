import numpy as np

import ridgelab as rl
from ridgelab.analysis import latent_segmenter
from ridgelab.image_processing.filters import (
    blur_image,
    to_uint8,
    to_unit_range,
)
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import compute_rotated_coordinates
from ridgelab.synthesis.styles.appearance import sample_simulated_appearance


def test_segmenter_finds_print_on_held_out_surface(finger):
    assert "leather + fluorescent powder" not in latent_segmenter.get_training_styles()
    latent = rl.render(
        finger, "leather, fluorescent powder, high", seed=2, distractor_count=0, clutter_level=0, frame_offset=0
    )
    segmentation = latent_segmenter.segment_latent(latent.image)
    assert (segmentation.mask & latent.mask).sum() / (segmentation.mask | latent.mask).sum() > 0.8
    half_blurred = np.where(
        compute_rotated_coordinates((512, 512), 0)[0] > 0,
        to_uint8(blur_image(to_unit_range(latent.image), 5)),
        latent.image,
    )
    assert 0.25 < latent_segmenter.segment_latent(half_blurred).score / segmentation.score < 0.7
    background = sample_simulated_appearance(
        "banknote + DFO", "low", RenderContext((512, 512), np.random.default_rng(0))
    ).background.numpy()
    assert latent_segmenter.segment_latent(to_uint8(background)).mask.mean() < 0.02


def test_tiled_segmentation_equals_untiled(latent, monkeypatch):
    untiled = latent_segmenter.segment_latent(latent.image[:501, :499])
    monkeypatch.setattr(latent_segmenter, "TILE_SIZE", 256)
    assert np.abs(latent_segmenter.segment_latent(latent.image[:501, :499]).presence - untiled.presence).mean() < 0.005
