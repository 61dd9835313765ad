"use strict";
const form = document.getElementById("filters");
const viewer = document.getElementById("viewer");
const names = (list) => (list ? list.split("|") : []);
const studies = Array.from(document.querySelectorAll(".study"), (element) => ({
  element,
  answers: Array.from(element.querySelectorAll(".answer"), ({ dataset }) => ({
    missed: names(dataset.missed),
    invented: names(dataset.invented),
    found: names(dataset.found),
    faults: names(dataset.faults),
  })),
}));

// Whether a system's answer has that kind of error, in that finding. An empty choice is any.
function matches(answer, finding, kind) {
  const has = (list) => (finding ? list.includes(finding) : list.length > 0);
  const wrong = has(answer.missed) || has(answer.invented) || (!finding && answer.faults.length > 0);
  const involved = !finding || wrong || has(answer.found);
  if (kind === "") return involved;
  if (kind === "error") return wrong;
  if (kind === "none") return involved && !wrong;
  if (kind === "missed" || kind === "invented") return has(answer[kind]);
  return involved && answer.faults.includes(kind);
}

function bySystem([ours, other], system, finding, kind) {
  if (system.endsWith("other")) [ours, other] = [other, ours];
  if (!system.startsWith("only")) return matches(ours, finding, kind);
  return matches(ours, finding, kind || "error") && !matches(other, finding, kind || "error");
}

function textOf(study) {
  const reports = Array.from(study.element.querySelectorAll(".report"), (report) => report.textContent);
  return (study.text ??= [study.element.dataset.id, ...reports].join("\n").toLowerCase());
}

function filter() {
  const { finding, kind, system = "ours", group, words } = Object.fromEntries(new FormData(form));
  const wanted = words.trim().toLowerCase();
  let count = 0;
  for (const study of studies) {
    const shown =
      bySystem(study.answers, system, finding, kind) &&
      (!group || study.element.dataset.group === group) &&
      (!wanted || textOf(study).includes(wanted));
    study.element.hidden = !shown;
    count += shown;
  }
  document.getElementById("count").value = `${count} of ${studies.length} studies`;
}

function filterAndShow() {
  filter();
  document.getElementById("list").scrollIntoView();
}

form.addEventListener("input", filterAndShow);
form.addEventListener("reset", () => setTimeout(filter));
form.addEventListener("submit", (event) => event.preventDefault());
viewer.addEventListener("click", () => viewer.close());
document.addEventListener("click", ({ target }) => {
  const image = target.closest("button.image");
  if (image) {
    viewer.firstElementChild.src = image.firstElementChild.src;
    viewer.showModal();
  } else if (target.dataset.finding) {
    form.reset();
    form.elements.finding.value = target.dataset.finding;
    form.elements.kind.value = target.dataset.kind;
    filterAndShow();
  }
});
filter();
