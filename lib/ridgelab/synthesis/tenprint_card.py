"""A subject's inked tenprint card."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from ridgelab.core.errors import RidgelabError, add_path_to_errors
from ridgelab.core.files import write_atomically
from ridgelab.core.prints import Print
from ridgelab.core.progress import track_progress
from ridgelab.core.seeds import create_rng, derive_seed
from ridgelab.core.units import PPI, check_output_ppi, mm_to_whole_pixels
from ridgelab.formats.transactions import TransactionPrint, encode_transaction, get_notice
from ridgelab.image_processing.filters import Box, compute_bounding_box, dilate_mask
from ridgelab.synthesis.contact.simulation import simulate_contact
from ridgelab.synthesis.finger.patterns import FINGER_POSITIONS, get_finger_name, is_right_hand
from ridgelab.synthesis.finger.subjects import Subject
from ridgelab.synthesis.render import render
from ridgelab.synthesis.scene.exemplars import INKED_CARD, PAPER_TONE

# Each box is (x, y, width, height).
HEADER_HEIGHT_MM, ROLLED_WIDTH_MM, ROLLED_HEIGHT_MM, PLAIN_HEIGHT_MM = 12.7, 40.64, 38.1, 50.8
PLAIN_Y_MM = HEADER_HEIGHT_MM + 2 * ROLLED_HEIGHT_MM
CARD_SIZE_MM = (PLAIN_Y_MM + PLAIN_HEIGHT_MM, 5 * ROLLED_WIDTH_MM)
BOXES_MM = {
    position: (
        (position - 1) % 5 * ROLLED_WIDTH_MM,
        HEADER_HEIGHT_MM + (position - 1) // 5 * ROLLED_HEIGHT_MM,
        ROLLED_WIDTH_MM,
        ROLLED_HEIGHT_MM,
    )
    for position in FINGER_POSITIONS
} | {
    position: (x, PLAIN_Y_MM, width, PLAIN_HEIGHT_MM)
    for position, x, width in ((11, 101.6, 25.4), (12, 76.2, 25.4), (13, 127, 76.2), (14, 0, 76.2))
}
PLAIN_FINGERS = {11: (1,), 12: (6,), 13: (2, 3, 4, 5), 14: (7, 8, 9, 10)}
# In a right hand's slap, from the box's centre. The fingers are side by side, so each contact is narrow.
SLAP_OFFSETS_MM = {"index": -26 + 1j, "middle": -8.5 - 7j, "ring": 9 - 2.5j, "little": 25.5 + 8.5j}
SLAP_CONTACT_AREA = 0.8
INK_MARGIN_MM, TEXT_GRAY = 0.5, 70


@dataclass(eq=False, repr=False, kw_only=True)
class TenprintCard(Print):
    """A `Print` of a whole card, from `render_tenprint_card`, with its labels in the pixels of `image`.

    `boxes` maps each ANSI/NIST position to the slices of its box: 1 to 10 are the rolled prints, 11 and 12 the right
    and left plain thumbs, and 13 and 14 the right and left slaps. `mask`, `clarity` and `minutiae` are as in an
    `Impression`; the last also has the columns `box` and `finger_position`.
    """

    subject_id: str
    boxes: dict[int, Box]
    mask: np.ndarray
    clarity: np.ndarray
    minutiae: pd.DataFrame

    def write_an2(self, path: str | Path) -> None:
        """Write a new ANSI/NIST-ITL file, with a Type-14 image and the visible minutiae (Type-9) of each box."""
        path, prints = Path(path).expanduser(), []
        if path.exists():
            raise RidgelabError(f"{path}: exists already; choose another path")
        for position, box in self.boxes.items():
            minutiae = self.minutiae[self.minutiae["visible"] & (self.minutiae["box"] == position)]
            minutiae = minutiae.assign(x=minutiae["x"] - box[1].start, y=minutiae["y"] - box[0].start)
            kind, maps = "plain" if position in PLAIN_FINGERS else "rolled", (self.mask[box], self.clarity[box])
            prints.append(TransactionPrint(self.image[box], self.ppi, kind, position, minutiae, *maps))
        with add_path_to_errors(path):
            write_atomically(path, encode_transaction(prints, get_notice("synthetic", "synthetic")))


def render_tenprint_card(
    subject: Subject, *, seed: int = 0, output_ppi: int = PPI, device: str | None = None
) -> TenprintCard:
    """Render a simulated inked card: ten rolled prints, two slaps and two plain thumbs, each marked as synthetic.

    `output_ppi` is 500 or 1000. Another `seed` gives another card of the same `subject`.

    >>> card = rl.render_tenprint_card(rl.create_subject(seed=1), seed=1)
    >>> card.image.shape, card.image[card.boxes[2]].shape
    ((2750, 4000), (750, 800))
    >>> card.write_an2("card.an2")
    """
    if not isinstance(subject, Subject):
        raise RidgelabError(f"subject must come from create_subject, not be a {type(subject).__name__}")
    check_output_ppi(output_ppi)
    shape = [mm_to_whole_pixels(side_mm, output_ppi) for side_mm in CARD_SIZE_MM]
    boxes = {}
    for position, box_mm in BOXES_MM.items():
        x, y, width, height = (mm_to_whole_pixels(length_mm, output_ppi) for length_mm in box_mm)
        boxes[position] = np.s_[y : y + height, x : x + width]
    card = TenprintCard(
        image=np.full(shape, round(255 * PAPER_TONE), np.uint8),
        ppi=output_ppi,
        source=f"the card of {subject.subject_id}",
        subject_id=subject.subject_id,
        boxes=boxes,
        mask=np.zeros(shape, bool),
        clarity=np.zeros(shape, np.float32),
        minutiae=pd.DataFrame(),
    )
    contacts = [(box, position) for box in boxes for position in PLAIN_FINGERS.get(box, (box,))]
    contacts.sort(key=lambda contact: contact[1])  # a finger's maps stay on the device for its second contact
    tables = [
        _add_print(card, subject, box_position, finger_position, seed, device)
        for box_position, finger_position in track_progress(contacts, "Inking", unit="print", leave=False)
    ]
    _add_printing(card)
    return replace(card, minutiae=pd.concat(tables, ignore_index=True))


def _add_print(
    card: TenprintCard, subject: Subject, box_position: int, finger_position: int, seed: int, device: str | None
) -> pd.DataFrame:
    """Add one impression to the maps of `card`, inside its box. Returns its minutiae in the card's pixels."""
    finger, box_seed = subject.fingers[finger_position], derive_seed(seed, "card", box_position)
    kind, offset_mm, rotation, contact_area = "rolled", 0j, None, 1.0
    if box_position in PLAIN_FINGERS:
        kind, rotation = "plain", create_rng(box_seed).uniform(-8, 8)  # shared by the fingers of a slap
        if len(PLAIN_FINGERS[box_position]) > 1:
            offset_mm = SLAP_OFFSETS_MM[get_finger_name(finger_position)]
            offset_mm = offset_mm if is_right_hand(finger_position) else -offset_mm.conjugate()
            offset_mm *= np.exp(-1j * np.radians(rotation))
            contact_area = SLAP_CONTACT_AREA
    contact = simulate_contact(
        finger, kind=kind, rotation=rotation, contact_area=contact_area, seed=box_seed, device=device
    )
    impression = render(contact, f"{kind}, {INKED_CARD}", seed=box_seed, output_ppi=int(card.ppi), device=device)

    # The print is centred, as the technician aims it, and then cut by its box.
    box, source_box = card.boxes[box_position], compute_bounding_box(impression.mask)
    offsets = (mm_to_whole_pixels(length_mm, card.ppi) for length_mm in (offset_mm.imag, offset_mm.real))
    top, left = (
        (target.start + target.stop - source.start - source.stop) // 2 + offset
        for target, source, offset in zip(box, source_box, offsets, strict=True)
    )
    y, x = np.nonzero(dilate_mask(impression.mask, mm_to_whole_pixels(INK_MARGIN_MM, card.ppi)))
    is_inside = _is_inside(x + left, y + top, box)
    source, target = (y[is_inside], x[is_inside]), (y[is_inside] + top, x[is_inside] + left)
    card.image[target] = np.minimum(card.image[target], impression.image[source])
    card.mask[target] |= impression.mask[source]
    card.clarity[target] = np.maximum(card.clarity[target], impression.clarity[source])
    minutiae = impression.minutiae.assign(box=box_position, finger_position=finger_position)
    minutiae = minutiae.assign(x=minutiae["x"] + left, y=minutiae["y"] + top)
    return minutiae[_is_inside(minutiae["x"], minutiae["y"], box)]


def _is_inside(x: np.ndarray, y: np.ndarray, box: Box) -> np.ndarray:
    return (box[1].start <= x) & (x <= box[1].stop - 1) & (box[0].start <= y) & (y <= box[0].stop - 1)


def _add_printing(card: TenprintCard) -> None:
    """The notice is in every box, so that it survives cropping."""

    def to_pixels(length_mm: float) -> int:
        return mm_to_whole_pixels(length_mm, card.ppi)

    def add_text(text: str, x: int, y: int, height_mm: float) -> None:
        scale = cv2.getFontScaleFromHeight(cv2.FONT_HERSHEY_SIMPLEX, to_pixels(height_mm))
        cv2.putText(card.image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, TEXT_GRAY, 2, cv2.LINE_AA)

    add_text("SYNTHETIC: NO REAL PERSON. NOT EVIDENCE.", to_pixels(3), to_pixels(8.5), 5)
    add_text(card.subject_id, to_pixels(150), to_pixels(8.5), 3)
    for position, (rows, columns) in card.boxes.items():
        first, *others = PLAIN_FINGERS.get(position, (position,))
        name = f"{'R' if is_right_hand(first) else 'L'}. {'four fingers' if others else get_finger_name(first)}"
        corners = (columns.start, rows.start), (columns.stop - 1, rows.stop - 1)
        cv2.rectangle(card.image, *corners, TEXT_GRAY, to_pixels(0.2))
        add_text(f"{position}. {name.upper()}", columns.start + to_pixels(1), rows.stop - to_pixels(0.8), 1.6)
        add_text("SYNTHETIC", columns.start + to_pixels(1), rows.start + to_pixels(2.2), 1.6)
