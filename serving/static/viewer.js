// One radiograph, with zoom, pan, brightness and contrast, and perhaps a sentence's map over it.
import { find, percent } from "./dom.js";
import { paintMap } from "./heat.js";

const MAX_ZOOM = 16;
const ZOOM_STEP = 1.5;
const WHEEL_PER_DOUBLING = 300; // pixels
const PIXELS_PER_WHEEL_LINE = 30;
const PAN_STEP = 60;
const LEVEL_STEP = 10;
const LEVEL_PER_PIXEL = 0.4;
const LEVEL_PER_DOUBLING = 60;
const RIGHT_BUTTON = 2;

const [stage, film, brightness, contrast] = ["stage", "film", "brightness", "contrast"].map(find);
const pointers = new Map();
let picture = null;
// The film's centre lies (x, y) pixels from the stage's. At a zoom of 1 the whole film fits.
let view = { zoom: 1, x: 0, y: 0 };

export function showPicture(shown, name) {
  const isAnother = shown?.url !== picture?.url;
  picture = shown;
  if (!picture) return find("radiograph").removeAttribute("src");
  Object.assign(find("radiograph"), { src: picture.url, alt: name });
  find("image-name").textContent = `${name} · ${picture.width} × ${picture.height}`;
  const isCropped = picture.seen.width < 1 || picture.seen.height < 1;
  find("seen-note").textContent = isCropped ? "The model sees inside the dashes" : "The model sees the whole image";
  find("seen").hidden = !isCropped;
  for (const id of ["seen", "map"]) cover(find(id), picture.seen);
  if (isAnother) reset();
}

// `located` is an entry of a record's `locations`, or null; `image` is the index of the picture on show.
export function showMap(located, image, isSetByReader) {
  find("map").hidden = find("about-map").hidden = !located;
  find("peak").hidden = located?.image !== image;
  if (!located) return;
  paintMap(find("map"), located.maps[image].values);
  find("map-sentence").textContent = located.sentence;
  find("map-note").textContent = isSetByReader
    ? "You set this finding, so its map may mean nothing."
    : "Where the model looked. It is not a diagnosis.";
  Object.assign(find("peak").style, { left: percent(located.x), top: percent(located.y) });
}

// Brings a point, given as shares of the picture, to the middle as far as the zoom allows.
export function centreOn({ x, y }) {
  move({ x: (0.5 - x) * film.offsetWidth, y: (0.5 - y) * film.offsetHeight });
}

function cover(node, { x, y, width, height }) {
  Object.assign(node.style, { left: percent(x), top: percent(y), width: percent(width), height: percent(height) });
}

function clamp(value, least, most) {
  return Math.min(most, Math.max(least, value));
}

function move(change = {}) {
  if (!picture) return;
  const { zoom, x, y } = { ...view, ...change };
  const scale = zoom * Math.min(stage.clientWidth / picture.width, stage.clientHeight / picture.height);
  const [width, height] = [scale * picture.width, scale * picture.height];
  const [spareX, spareY] = [width - stage.clientWidth, height - stage.clientHeight].map((n) => Math.max(0, n / 2));
  view = { zoom, x: clamp(x, -spareX, spareX), y: clamp(y, -spareY, spareY) };
  const translate = `calc(${view.x}px - 50%) calc(${view.y}px - 50%)`;
  Object.assign(film.style, { width: `${width}px`, height: `${height}px`, translate });
  stage.classList.toggle("zoomed", zoom > 1);
  find("zoom").value = `${zoom.toFixed(1)}×`;
}

function pan(right, down) {
  move({ x: view.x + right, y: view.y + down });
}

// The point `fixed`, measured from the stage's centre, stays where it is.
function zoomBy(factor, fixed = { x: 0, y: 0 }) {
  const zoom = clamp(view.zoom * factor, 1, MAX_ZOOM);
  const growth = zoom / view.zoom;
  move({ zoom, x: fixed.x + (view.x - fixed.x) * growth, y: fixed.y + (view.y - fixed.y) * growth });
}

function adjust(brighter = 0, harder = 0) {
  brightness.valueAsNumber += brighter;
  contrast.valueAsNumber += harder;
  const factor = (slider) => 2 ** (slider.valueAsNumber / LEVEL_PER_DOUBLING);
  find("radiograph").style.filter = `brightness(${factor(brightness)}) contrast(${factor(contrast)})`;
}

function reset() {
  brightness.value = contrast.value = 0;
  adjust();
  move({ zoom: 1 });
}

function pointOf(event) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  return { x: event.clientX - left - width / 2, y: event.clientY - top - height / 2 };
}

function drag(event) {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const now = pointOf(event);
  const [right, down] = [now.x - before.x, now.y - before.y];
  const [, otherFinger] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
  pointers.set(event.pointerId, now);
  if (otherFinger) {
    const spread = (point) => Math.hypot(point.x - otherFinger.x, point.y - otherFinger.y) || 1;
    zoomBy(spread(now) / spread(before), otherFinger);
  } else if (event.buttons & RIGHT_BUTTON || event.shiftKey) {
    adjust(-down * LEVEL_PER_PIXEL, right * LEVEL_PER_PIXEL);
  } else {
    pan(right, down);
  }
}

const KEYS = {
  "+": () => zoomBy(ZOOM_STEP),
  "=": () => zoomBy(ZOOM_STEP),
  "-": () => zoomBy(1 / ZOOM_STEP),
  0: reset,
  ArrowLeft: () => pan(PAN_STEP, 0),
  ArrowRight: () => pan(-PAN_STEP, 0),
  ArrowUp: () => pan(0, PAN_STEP),
  ArrowDown: () => pan(0, -PAN_STEP),
  b: () => adjust(LEVEL_STEP, 0),
  B: () => adjust(-LEVEL_STEP, 0),
  c: () => adjust(0, LEVEL_STEP),
  C: () => adjust(0, -LEVEL_STEP),
};

stage.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
stage.addEventListener("pointerdown", (event) => {
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, pointOf(event));
});
stage.addEventListener("pointermove", drag);
for (const end of ["pointerup", "pointercancel"])
  stage.addEventListener(end, (event) => pointers.delete(event.pointerId));
// One finger scrolls the page while the whole film fits. Two must not.
stage.addEventListener("touchmove", (event) => event.touches.length > 1 && event.preventDefault(), { passive: false });
stage.addEventListener("contextmenu", (event) => event.preventDefault());
stage.addEventListener("dblclick", (event) => zoomBy(view.zoom > 1 ? 0 : ZOOM_STEP ** 2, pointOf(event)));
stage.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? PIXELS_PER_WHEEL_LINE : 1);
    zoomBy(2 ** (-pixels / WHEEL_PER_DOUBLING), pointOf(event));
  },
  { passive: false },
);
find("zoom-in").onclick = KEYS["+"];
find("zoom-out").onclick = KEYS["-"];
find("reset").onclick = reset;
brightness.oninput = contrast.oninput = () => adjust();
new ResizeObserver(() => move()).observe(stage);
