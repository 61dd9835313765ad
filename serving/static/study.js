// A study as the API's fields. It is never changed in place, so a failed edit leaves the last one whole.

export const EMPTY = Object.freeze({
  images: [],
  prior_images: [],
  leave_out: [],
  with_findings: [],
  without_findings: [],
  indication: "",
  prior_report: "",
  any_image: false,
  one_study: false,
});
const FILE_FIELDS = ["images", "prior_images"];

// The server tells images apart by name, so each file gets one of its own.
export function withFiles(study, field, files) {
  const names = new Set(FILE_FIELDS.flatMap((each) => study[each].map((file) => file.name)));
  const named = files.map((file) => {
    const plain = file.name.replace(/["\\\r\n]/g, "_"); // these do not survive a form
    let name = plain;
    for (let copy = 2; names.has(name); copy++) name = `${plain} (${copy})`;
    names.add(name);
    return new File([file], name);
  });
  return { ...study, [field]: [...study[field], ...named] };
}

export function withoutImage(study, name) {
  return { ...study, leave_out: [...study.leave_out, name] };
}

export function withFinding(study, finding, isPresent) {
  const [present, absent] = [study.with_findings, study.without_findings].map((list) =>
    list.filter((other) => other !== finding),
  );
  (isPresent ? present : absent).push(finding);
  return { ...study, with_findings: present, without_findings: absent };
}

// The study with a refused image back in it, under the field that overrides the refusal. `asked` still has its file.
export function withOverride(study, asked, { image, override }) {
  const field = FILE_FIELDS.find((each) => asked[each].some((file) => holds(file, image)));
  const file = asked[field].find((each) => holds(each, image));
  const leave_out = study.leave_out.filter((name) => name !== image);
  return { ...study, [field]: [...new Set([...study[field], file])], leave_out, [override]: true };
}

// What the server made of the study: without the files of which it read nothing, and the overrides that are spent.
export function accepted(study, record) {
  const read = [...record.images, ...(record.prior_images ?? [])];
  const kept = (files) => files.filter((file) => read.some((name) => holds(file, name)));
  const [images, prior_images] = FILE_FIELDS.map((field) => kept(study[field]));
  const dropped = [...study.leave_out, ...record.refused.map(({ image }) => image)];
  return {
    ...study,
    images,
    prior_images,
    leave_out: dropped.filter((name) => [...images, ...prior_images].some((file) => holds(file, name))),
    any_image: study.any_image && (record.views.includes("other") || prior_images.length > 0),
    one_study: study.one_study && record.images.length > 1,
  };
}

// A zip's images are named after it.
function holds(file, name) {
  return name === file.name || name.startsWith(`${file.name}/`);
}
