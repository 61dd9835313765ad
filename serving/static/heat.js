// A map's coarse grid as a smooth tint with contour lines, faint enough to read the radiograph through.

const SIDE = 768;
const COLOUR = [255, 150, 0];
const FAINTEST = 0.25; // lower values are not tinted
const MOST_OPACITY = 0.3;
const CONTOURS = [0.5, 0.8];
const CONTOUR_OPACITY = 0.95;
const CONTOUR_WIDTH = 1.8; // pixels to each side, over which a line fades
const CUBIC = -0.75; // the usual constant of bicubic interpolation

export function paintMap(canvas, grid) {
  canvas.width = canvas.height = SIDE;
  const columns = grid[0].map((_, x) => stretch(grid.map((row) => row[x])));
  const values = Array.from({ length: SIDE }, (_, y) => stretch(columns.map((column) => column[y])));
  const pixels = new ImageData(SIDE, SIDE);
  for (let y = 1; y < SIDE; y++) {
    for (let x = 1; x < SIDE; x++) {
      const value = values[y][x];
      if (value < FAINTEST) continue;
      const slope = Math.hypot(value - values[y][x - 1], value - values[y - 1][x]) || Number.EPSILON;
      let opacity = (MOST_OPACITY * (value - FAINTEST)) / (1 - FAINTEST);
      for (const level of CONTOURS) {
        const pixelsAway = Math.abs(value - level) / slope;
        opacity = Math.max(opacity, CONTOUR_OPACITY * (1 - pixelsAway / CONTOUR_WIDTH));
      }
      pixels.data.set(COLOUR, 4 * (y * SIDE + x));
      pixels.data[4 * (y * SIDE + x) + 3] = 255 * opacity;
    }
  }
  canvas.getContext("2d").putImageData(pixels, 0, 0);
}

// A few cells' values at SIDE points.
function stretch(cells) {
  const values = new Float32Array(SIDE);
  for (let point = 0; point < SIDE; point++) {
    const place = ((point + 0.5) * cells.length) / SIDE - 0.5;
    for (let cell = Math.floor(place) - 1; cell <= Math.floor(place) + 2; cell++) {
      values[point] += weight(Math.abs(place - cell)) * cells[Math.min(cells.length - 1, Math.max(0, cell))];
    }
  }
  return values;
}

function weight(distance) {
  if (distance <= 1) return ((CUBIC + 2) * distance - (CUBIC + 3)) * distance ** 2 + 1;
  return CUBIC * (((distance - 5) * distance + 8) * distance - 4);
}
