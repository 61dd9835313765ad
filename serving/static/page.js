// The page's state. The images and the report on show always come from one answer, which only a later one replaces.
import { button, find, make, refill } from "./dom.js";
import { markChosen, reportText, showFigures, showReport } from "./report.js";
import { fetchExample, fetchRecord, whyUnsendable } from "./request.js";
import { EMPTY, accepted, withFiles, withFinding, withOverride, withoutImage } from "./study.js";
import { centreOn, showMap, showPicture } from "./viewer.js";

const OVERRIDES = { any_image: "Use it anyway", one_study: "Add it anyway" };
const COPIED_MS = 2000;

let shown = { study: EMPTY, record: null, pictures: new Map() };
let wanted = EMPTY; // the study on show, or the one whose report is being written
let running = null;
let current = 0; // the image in the viewer
let chosen = null; // the sentence whose map is on show

// `problems` are those already known, of files that were not sent.
async function write(study, problems = []) {
  running?.abort();
  wanted = study = { ...study, ...contextTexts() };
  if (!study.images.length) return settle(problems, { ...shown, study });
  const { signal } = (running = new AbortController());
  showMessages("Writing the report…", problems);
  const isShown = (file) => shown.study.images.includes(file);
  const hasNew = !study.images.every(isShown) || shown.study.leave_out.some((name) => !study.leave_out.includes(name));
  try {
    const record = await fetchRecord(study, hasNew, signal);
    if (signal.aborted) return;
    const pictures = hasNew
      ? new Map(record.images.map((name, place) => [name, record.pictures[place]]))
      : shown.pictures;
    settle([...problems, ...refusals(record.refused, study)], { study: accepted(study, record), record, pictures });
  } catch (error) {
    if (signal.aborted) return;
    const retry = error.mayPass && button("Try again", () => write(study));
    settle([
      ...problems,
      ...(error.refused?.length ? refusals(error.refused, study) : [problem(error.message, retry)]),
    ]);
  }
}

function settle(problems, next = shown) {
  const before = shown.record?.images ?? [];
  const names = next.record?.images ?? [];
  const added = [...names.keys()].filter((place) => !before.includes(names[place]));
  const frontal = added.find((place) => next.record.views[place] === "frontal");
  current = frontal ?? added[0] ?? Math.max(0, names.indexOf(before[current]));
  if (next.record !== shown.record) chosen = null;
  [shown, wanted] = [next, next.study];
  showMessages("", problems);
  showAll();
  if (problems.length || added.length)
    find(problems.length ? "messages" : "report").scrollIntoView({ block: "nearest" });
}

function problem(text, action) {
  return make("li", {}, make("span", {}, text), action || "");
}

function refusals(refused, asked) {
  return refused.map((refusal) => {
    const override = () => write(withOverride(wanted, asked, refusal));
    return problem(`Left out ${refusal.error}.`, refusal.override && button(OVERRIDES[refusal.override], override));
  });
}

function showMessages(status, problems) {
  find("status").textContent = status;
  find("problems").replaceChildren(...problems);
  document.body.classList.toggle("busy", Boolean(status));
}

function showAll() {
  const { record, study } = shown;
  document.body.classList.toggle("has-study", Boolean(record));
  const priors = record ? (record.prior_images ?? []) : study.prior_images.map((file) => file.name);
  find("priors")?.replaceChildren(...priors.map((name) => make("li", {}, make("span", {}, name), removeButton(name))));
  if (record) {
    showReport(record, choose);
    showFigures(record, study, (finding, isPresent) => write(withFinding(wanted, finding, isPresent)));
  }
  showImages();
}

function showImages() {
  const names = shown.record?.images ?? [];
  refill(find("images"), names.map(thumbnail));
  showPicture(shown.pictures.get(names[current]), names[current]);
  showMap(
    chosen,
    current,
    chosen?.findings.some((finding) => shown.study.with_findings.includes(finding)),
  );
  markChosen(chosen);
}

function thumbnail(name, place) {
  const show = () => {
    current = place;
    showImages();
  };
  const picture = make("img", { src: shown.pictures.get(name).url, alt: "" });
  const properties = { id: `image-${place}`, title: name, ariaLabel: `Show ${name}`, ariaPressed: place === current };
  const opener = button(picture, show, properties);
  opener.append(make("span", {}, shown.record.views[place]));
  return make("li", {}, opener, removeButton(name));
}

function removeButton(name) {
  return button("×", () => remove(name), { className: "remove", ariaLabel: `Remove ${name}`, title: `Remove ${name}` });
}

function remove(name) {
  if (!shown.record)
    return write({ ...wanted, prior_images: wanted.prior_images.filter((file) => file.name !== name) });
  const study = withoutImage(wanted, name);
  const isAdding = study.images.length > shown.study.images.length;
  if (isAdding || shown.record.images.some((image) => !study.leave_out.includes(image))) write(study);
  else startAgain();
}

function choose(located) {
  chosen = located === chosen ? null : located;
  current = chosen?.image ?? current;
  showImages();
  if (!chosen) return;
  centreOn(chosen);
  find("stage").scrollIntoView({ block: "nearest" });
}

function startAgain() {
  running?.abort();
  find("context")?.reset();
  settle([], { study: EMPTY, record: null, pictures: new Map() });
}

async function add(field, files) {
  const causes = await Promise.all(files.map(whyUnsendable));
  const problems = files.flatMap((file, place) =>
    causes[place] ? [problem(`Left out ${file.name}: ${causes[place]}.`)] : [],
  );
  if (files.length)
    write(
      withFiles(
        wanted,
        field,
        files.filter((_, place) => !causes[place]),
      ),
      problems,
    );
}

function contextTexts() {
  return find("context") ? Object.fromEntries(new FormData(find("context"))) : {};
}

async function copy() {
  const text = reportText(shown.record, shown.study);
  const label = find("copy").lastChild;
  try {
    await navigator.clipboard.writeText(text);
    label.textContent = "Copied";
  } catch {
    // Over plain HTTP on a network, and in some frames, only the old way is allowed.
    const put = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", put);
    label.textContent = document.execCommand("copy") ? "Copied" : "Not allowed";
    document.removeEventListener("copy", put);
  }
  setTimeout(() => (label.textContent = "Copy"), COPIED_MS);
}

function download() {
  const text = encodeURIComponent(reportText(shown.record, shown.study));
  make("a", { href: `data:text/plain;charset=utf-8,${text}`, download: "report.txt" }).click();
}

for (const chooser of document.querySelectorAll("[data-chooses]"))
  chooser.onclick = () => find(chooser.dataset.chooses).click();
for (const [id, field] of Object.entries({ files: "images", "prior-files": "prior_images" })) {
  find(id)?.addEventListener("change", ({ target }) => {
    add(field, [...target.files]);
    target.value = "";
  });
}
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  const isPrior = find("priors") && find("context").contains(event.target);
  add(isPrior ? "prior_images" : "images", [...event.dataTransfer.files]);
});
addEventListener("keydown", (event) => event.key === "Escape" && choose(chosen));
find("context")?.addEventListener("submit", (event) => {
  event.preventDefault();
  write(wanted);
});
find("example").onclick = () =>
  fetchExample().then(
    (file) => write(withFiles({ ...wanted, images: [] }, "images", [file])),
    (error) => showMessages("", [problem(error.message)]),
  );
find("new").onclick = startAgain;
find("undo").onclick = () => write({ ...wanted, with_findings: [], without_findings: [] });
find("copy").onclick = copy;
find("download").onclick = download;
