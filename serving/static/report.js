// A record as the report's text, its table of findings, and a text to take away.
import { facts, find, make, percent, refill } from "./dom.js";

const SECTIONS = { findings: "Findings", impression: "Impression" };
const NO_FINDING = "No Finding";
const NOT_WRITTEN = "(not written)";

// `choose` is called with an entry of the record's `locations`.
export function showReport(record, choose) {
  const parts = writtenSections(record).flatMap(([section, title]) => [
    make("h3", {}, title),
    make("p", { id: section }, ...sectionParts(record, section, choose)),
  ]);
  find("sections").replaceChildren(...parts);
  find("warnings").replaceChildren(...notes(record).map((note) => make("li", {}, note)));
  find("hint").hidden = !shownLocations(record).length;
}

export function markChosen(located) {
  for (const node of document.querySelectorAll(".sentence")) node.ariaPressed = node.located === located;
}

// `setFinding` is called with a finding and the state that the reader gave its switch.
export function showFigures(record, study, setFinding) {
  const shares = record.probabilities ?? record.agreement ?? {};
  const ranked = Object.keys(shares).filter((finding) => finding !== NO_FINDING);
  ranked.sort((one, other) => shares[other] - shares[one]);
  const listed = ranked.filter((finding) => record.probabilities || shares[finding] || isMentioned(record, finding));
  refill(
    find("rows"),
    listed.map((finding) => findingRow(record, study, finding, shares[finding], setFinding)),
  );
  find("findings-table").hidden = !listed.length;
  find("undo").hidden = !study.with_findings.length && !study.without_findings.length;
  find("figures-note").textContent = figuresNote(record);
}

export function reportText(record, study) {
  const about = {
    Images: record.images.join(", "),
    Indication: study.indication,
    "Prior images": study.prior_images.map((file) => file.name).join(", "),
    "Prior report": study.prior_report,
    "Set as present by the reader": study.with_findings.join(", "),
    "Set as absent by the reader": study.without_findings.join(", "),
  };
  const given = Object.entries(about).filter(([, text]) => text);
  const paragraphs = [
    given.map(([title, text]) => `${title}: ${text}`).join("\n"),
    ...writtenSections(record).map(([section, title]) => `${title.toUpperCase()}\n${record[section] || NOT_WRITTEN}`),
    ...notes(record),
    `Written by the model ${facts.model}, with cxrmate.\n${facts.notice}`,
  ];
  return `${paragraphs.join("\n\n")}\n`;
}

function writtenSections(record) {
  return Object.entries(SECTIONS).filter(([section]) => record[section] !== null);
}

function notes(record) {
  const cut = record.truncated ? ["the report was cut at the length limit"] : [];
  return [...record.warnings, ...cut].map((note) => `Note: ${note}.`);
}

// Maps from gradients have not beaten the controls, so only the finding head's are shown.
function shownLocations(record) {
  return (record.locations ?? []).filter((located) => located.method === "finding head");
}

function sectionParts(record, section, choose) {
  let rest = record[section] || NOT_WRITTEN;
  const parts = [];
  for (const located of shownLocations(record).filter((entry) => entry.section === section)) {
    const start = rest.indexOf(located.sentence);
    parts.push(rest.slice(0, start), sentenceButton(located, choose));
    rest = rest.slice(start + located.sentence.length);
  }
  return [...parts, rest];
}

// A span, since a button element does not wrap with the text round it.
function sentenceButton(located, choose) {
  const onclick = () => choose(located);
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onclick();
  };
  return make(
    "span",
    { className: "sentence", role: "button", tabIndex: 0, located, onclick, onkeydown },
    located.sentence,
  );
}

function isMentioned(record, finding) {
  return ["stated", "denied"].includes(record.mentions?.[finding]);
}

function findingRow(record, study, finding, share, setFinding) {
  const name = make("label", {}, make("span", {}, finding));
  if (record.probabilities) {
    const isSet = study.with_findings.includes(finding) || study.without_findings.includes(finding);
    const onchange = (event) => setFinding(finding, event.target.checked);
    const checked = record.present.includes(finding);
    name.prepend(make("input", { type: "checkbox", role: "switch", id: `switch ${finding}`, checked, onchange }));
    if (isSet) name.lastChild.append(" ", make("small", {}, "set by you"));
  }
  const mention = record.mentions?.[finding] ?? "";
  const bar = make("span");
  bar.style.width = percent(share);
  return make(
    "tr",
    { className: mention === "stated" ? "stated" : "" },
    make("th", { scope: "row" }, name),
    make("td", { className: mention === "denied" ? "mention denied" : "mention" }, mention),
    make("td", { className: "bar" }, make("div", {}, bar)),
    make("td", { className: "share" }, shareText(share)),
  );
}

function shareText(share) {
  const rounded = Math.round(100 * share);
  if (rounded === 0 && share > 0) return "<1%";
  return rounded === 100 && share < 1 ? ">99%" : `${rounded}%`;
}

function figuresNote({ probabilities, agreement }) {
  if (probabilities) return "";
  if (!agreement) return "Agreement is for English reports only.";
  return `${Math.round(agreement[NO_FINDING] * facts.samples)} of the ${facts.samples} samples state no abnormality.`;
}
