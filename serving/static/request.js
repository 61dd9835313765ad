// A study to its record. A failure is a RequestError that gives the cause as a sentence.
import { facts } from "./dom.js";

const PROXY_CAUSES = {
  401: "it wants a login; reload the page",
  403: "it does not let this request through",
  404: "it does not pass this address on",
  413: "the files are larger than it allows",
  429: "it has had too many requests",
  502: "it cannot reach the server, which may have stopped",
  503: "the server is stopped or still starting",
  504: "it gave up waiting for the server",
};

export class RequestError extends Error {
  constructor(message, { refused = [], mayPass = false } = {}) {
    super(message);
    Object.assign(this, { refused, mayPass }); // mayPass: the same request could succeed later
  }
}

export async function fetchRecord(study, withPictures, signal) {
  const files = [...study.images, ...study.prior_images];
  if (files.reduce((sum, file) => sum + file.size, 0) > facts.megabytes * 2 ** 20) {
    throw new RequestError(`Together the files are larger than the limit of ${facts.megabytes} MiB.`);
  }
  const asked = { skip_refused: true, mentions: true, locate: facts.locates, agreement: !facts.findings.length };
  const body = new FormData();
  for (const [field, values] of Object.entries({ ...study, ...asked, pictures: withPictures })) {
    for (const value of [values].flat()) if (value) body.append(field, value);
  }
  const response = await send("v1/reports", { method: "POST", body, signal });
  return response.json().catch(() => {
    throw new RequestError("The answer was cut off, or came from a proxy's own page.", { mayPass: true });
  });
}

export async function fetchExample() {
  return new File([await (await send("example.dcm")).blob()], "example.dcm");
}

// Why the server could not be given this file, or null.
export async function whyUnsendable(file) {
  if (file.size > facts.megabytes * 2 ** 20) return `larger than the limit of ${facts.megabytes} MiB`;
  try {
    await (file.size ? file.slice(0, 1) : file).arrayBuffer();
    return null;
  } catch {
    return "it cannot be read. If it is a folder, give the files in it, or a zip of it";
  }
}

async function send(path, options = {}) {
  let response;
  try {
    response = await fetch(address(path), options);
  } catch {
    throw new RequestError(await whyUnanswered(), { mayPass: true });
  }
  if (response.ok) return response;
  const { status } = response;
  const answer = await response.json().catch(() => null);
  const mayPass = status >= 500 || status === 408 || status === 429;
  if (typeof answer?.error === "string") throw new RequestError(answer.error, { refused: answer.refused, mayPass });
  const cause = PROXY_CAUSES[status] ? `: ${PROXY_CAUSES[status]}` : "";
  throw new RequestError(`A proxy in front of the server answered with HTTP ${status}${cause}.`, { mayPass });
}

async function whyUnanswered() {
  const isUp = await fetch(address("health")).then(
    (response) => response.ok,
    () => false,
  );
  return isUp
    ? "The server is running, but the upload broke off. A proxy may have cut it, or a file has changed since it was chosen."
    : "The server does not answer. It has stopped, or the network is down.";
}

// Without the user and password that the page's own address may hold, which fetch refuses.
function address(path) {
  return new URL(path, location.origin + location.pathname);
}
