"""Renders the manual's images: `python docs/make_gallery.py`. They show new fingers only."""

from pathlib import Path

import ridgelab as rl
from ridgelab.synthesis.renderers import METHODS, blending
from ridgelab.synthesis.styles.catalogue import load_catalogue

IMAGE_DIRECTORY = Path(__file__).parent / "images"
FRONT_PAGE_STYLES = [
    "glass + black powder",
    "black dustbin bag + cyanoacrylate fuming",
    "brown cardboard + ninhydrin",
    "duct tape + black adhesive-side powder",
    "lined paper + 1,2-indanedione",
    "cylindrical tube + black powder",
    "white tape + black wetwop",
]
SINGLE_PRINT = {"distractor_count": 0, "clutter_level": 0, "frame_offset": 0, "motion_type": "none"}


def save_figure(name: str, titled_images: list, columns: int, inches: float) -> None:
    IMAGE_DIRECTORY.mkdir(exist_ok=True)
    rl.plots.plot_images(titled_images, columns, inches).savefig(
        IMAGE_DIRECTORY / name, dpi=110, pil_kwargs={"quality": 78}
    )


finger = rl.new_finger("left loop", seed=3)
latents = [
    (f"{style}\nsimulated", rl.render(finger, f"{style}, high", seed=index, size=448, frame_offset=(0, 1)).image)
    for index, style in enumerate(FRONT_PAGE_STYLES, 20)
]
save_figure("front.jpg", [("The finger, rolled\nCrossMatch", rl.render(finger, "rolled").image), *latents], 4, 3.2)

fingers, latent_styles = [rl.new_finger(seed=seed) for seed in range(20, 26)], load_catalogue().latent_styles
casework = [
    rl.render(fingers[index % 6], f"{latent_styles[7 * index % 53]}, {quality}", seed=index, method="simulation")
    for index, quality in enumerate(["high"] * 6 + ["average"] * 6 + ["low"] * 6)
]
save_figure("casework.jpg", [(f"{item.quality}, simulated", item.image) for item in casework], 6, 2.4)
photographs = [
    (
        f"{style}\nsimulated",
        rl.render(fingers[index], f"{style}, high", seed=index, image_mode="photograph", output_ppi=1000).image,
    )
    for index, style in enumerate(
        (
            "brown cardboard + ninhydrin",
            "drinks can + cyanoacrylate fuming",
            "banknote + DFO",
            "varnished wood + black powder",
        )
    )
]
save_figure("photographs.jpg", photographs, 4, 3.6)

patterns = ["plain whorl", "central pocket loop", "double loop", "accidental", *rl.PATTERNS[1:]]
rolled_prints = [(name, rl.render(rl.new_finger(name, 1), "inked card", seed=1, size=640).image) for name in patterns]
save_figure("patterns.jpg", rolled_prints, 4, 3.6)

details = []
for seed, style in enumerate(("CrossMatch", "inked card")):
    impression = rl.render(rl.simulate_contact(finger, kind="plain", rotation=0, seed=seed), style, output_ppi=1000)
    x, y = impression.warp.to_image(finger.cores)[0].astype(int)
    details.append((f"{style}, simulated", impression.image[y - 160 : y + 160, x - 160 : x + 160]))
save_figure("level3.jpg", details, 2, 4)
save_figure("card.jpg", [("Simulated", rl.render_tenprint_card(rl.create_subject(seed=1), seed=1).image)], 1, 13)

styles = [(style, "simulated") for style in load_catalogue().latent_styles] + [
    (name, "sensor") for name in load_catalogue().sensors
]
prints = [
    (
        f"{style}\n{origin}",
        rl.render(rl.new_finger(seed=index), f"{style}, {('high', 'average')[index % 2]}", seed=index).image,
    )
    for index, (style, origin) in enumerate(styles)
]
for page in range(3):
    save_figure(f"styles_{page + 1}.jpg", prints[20 * page : 20 * page + 20], 4, 3.6)

blending.ALPHA_RANGE = (0.8, 0.8)  # shows the ridges' texture best
reference_finger, rows = rl.new_finger("whorl", seed=4), []
for style in ("ceramic + black powder", "paper A4 sheet + ninhydrin", "envelope + iodine fuming"):
    reference = rl.render(reference_finger, f"{style}, high", size=352, method="simulation", **SINGLE_PRINT)
    rows.append((f"Reference\n{style}, simulated", reference.image))
    for method in (method for method in METHODS if method != "simulation"):
        rows.append(
            (
                method,
                rl.render(finger, "high", reference=reference, size=352, method=method, seed=2, **SINGLE_PRINT).image,
            )
        )
save_figure("methods.jpg", rows, 4, 3.3)
