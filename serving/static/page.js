// Gradio runs this with the component's `element` and `props`. Everything shown is set as text, never as markup.
const find = (selector) => element.querySelector(selector);
const input = find("input");
let running = null;

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function show({ status = "", error = "", record = null }) {
  Object.assign(find("#status"), { textContent: status, hidden: !status });
  Object.assign(find("#error"), { textContent: error, hidden: !error });
  for (const part of element.querySelectorAll(".result")) part.hidden = !record;
  if (!record) return;
  const figure = (src, place) =>
    make("figure", {}, make("img", { src, alt: "Radiograph" }), make("figcaption", {}, record.images[place]));
  find("#previews").replaceChildren(...record.previews.map(figure));
  for (const section of ["findings", "impression"]) find(`#${section}`).textContent = record[section] || "(not written)";
  Object.assign(find("#warnings"), { textContent: `Note: ${record.warnings.join("; ")}.`, hidden: !record.warnings.length });
  find("#truncated").hidden = !record.truncated;
  find("#not-english").hidden = Boolean(record.agreement);
  find("#agreement").hidden = !record.agreement;
  find("#shares").replaceChildren(...shareRows(record));
}

function shareRows({ agreement, stated }) {
  return Object.entries(agreement ?? {})
    .filter(([finding, share]) => share > 0 || stated.includes(finding))
    .map(([finding, share]) =>
      make(
        "div",
        { role: "listitem", className: stated.includes(finding) ? "stated" : "" },
        make("span", {}, finding, " ", make("small", {}, stated.includes(finding) ? "in the report" : "left out")),
        make("span", { className: "bar" }, make("span", { style: `width: ${100 * share}%` })),
        make("span", {}, `${Math.round(100 * share)}%`),
      ),
    );
}

async function post(files, signal) {
  if (files.reduce((sum, file) => sum + file.size, 0) > props.facts.megabytes * 2 ** 20) {
    return { error: `The files are larger than the limit of ${props.facts.megabytes} MiB.` };
  }
  const body = new FormData();
  for (const file of files) body.append("images", file);
  body.append("agreement", "true");
  body.append("previews", "true");
  const response = await fetch(address("v1/reports"), { method: "POST", body, signal });
  const answer = await response.json();
  return response.ok ? { record: answer } : { error: answer.error };
}

// A new study replaces the last one, so two patients' images are never joined, and a late answer is never shown.
async function report(getFiles) {
  running?.abort();
  const { signal } = (running = new AbortController());
  show({ status: "Writing the report…" });
  let outcome;
  try {
    outcome = await post(await getFiles(), signal);
  } catch {
    outcome = { error: "The files could not be sent. Give files, not a folder, and check that the server is running." };
  }
  if (!signal.aborted) show(outcome);
}

function address(path) {
  return new URL(path, location.origin + location.pathname);
}

function reportOn(list) {
  const files = [...list];
  if (files.length) report(() => files);
}

for (const node of element.querySelectorAll("[data-fact]")) node.textContent = props.facts[node.dataset.fact];
input.addEventListener("change", () => {
  reportOn(input.files);
  input.value = "";
});
window.addEventListener("dragover", (event) => event.preventDefault());
window.addEventListener("drop", (event) => {
  event.preventDefault();
  reportOn(event.dataTransfer.files);
});
find("#example").addEventListener("click", () =>
  report(async () => [new File([await (await fetch(address("example.dcm"))).blob()], "example.dcm")]),
);
