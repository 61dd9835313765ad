"""Made-up pictures that are not chest X-rays. Their variety is what makes the check refuse kinds it never saw."""

import random
import string

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont, ImageOps

SIDE = 160
# Parts of a frontal film that hold little or no lung: the ranges of left, top, width and height, as shares.
PARTS = {
    "abdomen": ((0.0, 0.25), (0.66, 0.76), (0.55, 0.9), (0.3, 0.35)),
    "shoulder": ((0.0, 0.03), (0.0, 0.05), (0.25, 0.42), (0.25, 0.45)),
    "neck": ((0.25, 0.35), (0.0, 0.01), (0.3, 0.45), (0.15, 0.25)),
    "spine": ((0.4, 0.44), (0.0, 0.5), (0.15, 0.22), (0.4, 0.9)),
    "flank": ((0.0, 0.02), (0.3, 0.6), (0.15, 0.3), (0.3, 0.6)),
    "anywhere": ((0.0, 0.7), (0.0, 0.7), (0.2, 0.33), (0.2, 0.33)),
}


def part_of(chest: Image.Image) -> Image.Image:
    """Stands for a radiograph of another part of the body."""
    ranges = PARTS[random.choice(["abdomen", *PARTS])]
    left, top, width, height = (random.uniform(*limits) for limits in ranges)
    box = np.minimum([left, top, left + width, top + height], 1) * (chest.size * 2)
    return ImageOps.autocontrast(chest.resize((SIDE, SIDE), Image.Resampling.BICUBIC, tuple(box)))


def limb(chest: Image.Image) -> Image.Image:
    """Flesh on black, with the grain of a real film, long bones, and rings like a skull's or a pelvis's."""
    flesh, bones = _canvas(0), np.zeros((SIDE, SIDE))
    for _ in range(random.randint(1, 4)):
        start, end, width = _point(), _point(), random.randint(SIDE // 8, SIDE * 2 // 3)
        if random.random() < 0.5:
            start, end = (start[0], random.choice([0, start[1]])), (start[0] + random.gauss(0, 20), SIDE)
        _rod(flesh, start, end, width, 255)
        for _ in range(random.randint(1, 4)):
            bone, thickness = _canvas(0), random.randint(4, width // 3)
            ends = [(x + random.gauss(0, width / 6), y + random.gauss(0, width / 6)) for x, y in (start, end)]
            if random.random() < 0.7:
                _rod(bone, *ends, thickness, 255)
                _rod(bone, *ends, thickness // 2, random.randint(120, 230))
            else:
                ImageDraw.Draw(bone).ellipse(_box(), random.randint(0, 150), 255, thickness // 2)
            bones += _blurred(bone, random.uniform(0.5, 2)) * random.uniform(0.15, 0.5)
    depth = _blurred(flesh, 1) * _blurred(flesh, random.uniform(2, 20))
    grain = random.uniform(0.2, 0.9)
    return _picture(depth * (1 - grain + grain * np.asarray(part_of(chest)) / 255 + bones))


def collage(chest: Image.Image) -> Image.Image:
    """A film's textures in the wrong places."""
    picture = part_of(chest)
    for _ in range(random.randint(2, 6)):
        mask = _canvas(0)
        ImageDraw.Draw(mask).ellipse(_box(), 255)
        piece = part_of(chest).rotate(random.uniform(0, 360), Image.Resampling.BILINEAR)
        picture.paste(piece, mask=mask.filter(ImageFilter.BoxBlur(random.uniform(0, 12))))
    return picture


def scan(chest: Image.Image) -> Image.Image:
    """An oval on black with organs in it, some as dark as lungs, like a slice of CT or MRI."""
    inside = ImageChops.blend(random.choice([shapes, clouds])(), part_of(chest), random.uniform(0, 0.6))
    mask = _canvas(0)
    box = [random.uniform(0, 0.25) * SIDE for _ in range(2)] + [random.uniform(0.75, 1) * SIDE for _ in range(2)]
    ImageDraw.Draw(mask).ellipse(box, 255)
    picture = ImageChops.multiply(inside, mask)
    ImageDraw.Draw(picture).ellipse(box, None, _shade(), random.randint(0, 12))
    return picture


def clouds() -> Image.Image:
    """Noise, from white to very smooth, sometimes streaked or cut into islands."""
    rows, columns = np.meshgrid(np.fft.fftfreq(SIDE), np.fft.rfftfreq(SIDE), indexing="ij")
    frequency = np.hypot(rows * 2 ** random.gauss(0, 0.8), columns) + 1 / SIDE
    noise = np.fft.rfft2(np.random.standard_normal((SIDE, SIDE)))
    field = np.fft.irfft2(noise / frequency ** random.triangular(0, 3.5, 2))
    field = (field - field.mean()) / field.std()
    return _picture(random.choice([field, field, np.abs(field), np.tanh(3 * field)]))


def shapes() -> Image.Image:
    """A few make a logo. Hundreds that hide each other have the statistics of a photograph."""
    picture = _canvas(random.choice([0, 255, _shade()]))
    draw, count = ImageDraw.Draw(picture), int(2 ** random.uniform(0, 8))
    for index in range(count):
        box = _box(1 / (1 + index) ** 0.4)
        if random.random() < 0.3:
            draw.polygon([(random.uniform(*box[::2]), random.uniform(*box[1::2])) for _ in range(5)], _shade())
        else:
            random.choice([draw.ellipse, draw.ellipse, draw.rectangle])(box, _shade())
    if random.random() < 0.3:
        _write(draw, _point(), random.randint(10, 60), _shade())
    return picture


def scene() -> Image.Image:
    """Shaded and textured things, partly out of focus."""
    mask = shapes().filter(ImageFilter.BoxBlur(random.uniform(0, 3)))
    return ImageChops.blend(Image.composite(clouds(), clouds(), mask), shapes(), random.uniform(0, 0.6))


def page() -> Image.Image:
    """Text, or a chart with its axes."""
    paper, ink = random.choice([(255, 0), (240, 60), (0, 255), (40, 200)])
    picture = _canvas(paper)
    draw, size = ImageDraw.Draw(picture), random.randint(5, 20)
    for top in range(0, SIDE, size + 2):
        if random.random() < 0.5:
            _write(draw, (random.choice([4, 4, _point()[0]]), top), size, ink)
    if random.random() < 0.6:
        draw.rectangle(_box(2), paper, ink)
        steps = np.linspace(0, SIDE, random.randint(4, 40))
        heights = SIDE / 2 + np.random.normal(0, 10, len(steps)).cumsum()
        if random.random() < 0.5:
            draw.line(list(zip(steps, heights, strict=True)), ink, random.randint(1, 3))
        else:
            for step, height in zip(steps, heights.clip(0, SIDE), strict=True):
                draw.rectangle((step, height, step + 0.7 * steps[1], SIDE), 128)
    return picture


def clutter(side: int) -> Image.Image:
    """What lies on a bedside film: wires, tubes, electrodes, a device and lettering. It is added to pictures."""
    picture = _canvas(0)
    draw = ImageDraw.Draw(picture)
    for _ in range(random.randint(0, 7)):
        heading = random.uniform(0, 2 * np.pi) + np.random.normal(0, 0.05, 30).cumsum().cumsum() / 3
        path = _point() + 5 * np.stack([np.cos(heading), np.sin(heading)], axis=1).cumsum(axis=0)
        draw.line(path.ravel().tolist(), random.randint(40, 200), random.choice([1, 1, 1, 2, 4]))
    for _ in range(random.randint(0, 4)):
        draw.ellipse(_box(random.choice([0.04, 0.04, 0.15])), _shade())
    for _ in range(random.randint(0, 3)):
        corner = (_point()[0], random.choice([2, 10, SIDE - 14]))
        _write(draw, corner, random.randint(5, 14), 255, letters=random.choice([1, 3, 12]))
    return picture.resize((side, side), Image.Resampling.BOX)


def _canvas(shade: int) -> Image.Image:
    return Image.new("L", (SIDE, SIDE), shade)


def _shade() -> int:
    return random.randint(0, 255)


def _point() -> tuple[float, float]:
    return random.uniform(0, SIDE), random.uniform(0, SIDE)


def _box(scale: float = 1) -> tuple[float, float, float, float]:
    x, y = _point()
    width, height = (random.uniform(0.1, 0.45) * scale * SIDE for _ in range(2))
    return x - width, y - height, x + width, y + height


def _rod(picture: Image.Image, start: tuple[float, float], end: tuple[float, float], width: int, shade: int) -> None:
    draw = ImageDraw.Draw(picture)
    draw.line([start, end], shade, width)
    for point in (start, end):
        draw.circle(point, width * random.uniform(0.5, 0.8), shade)


def _write(draw: ImageDraw.ImageDraw, at: tuple[float, float], size: int, shade: int, letters: int = 30) -> None:
    text = "".join(random.choices(string.ascii_letters + string.digits + " " * 10, k=random.randint(1, letters)))
    draw.text(at, text, shade, ImageFont.load_default(size))


def _blurred(picture: Image.Image, radius: float) -> np.ndarray:
    return np.asarray(picture.filter(ImageFilter.GaussianBlur(radius))) / 255


def _picture(values: np.ndarray) -> Image.Image:
    return Image.fromarray((255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8))
