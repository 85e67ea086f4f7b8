const $ = (id) => document.getElementById(id);
const fields = $("form").elements;
let file = null;
let job = null;
let upload = new AbortController();

async function call(url, options) {
  const reply = await fetch(url, options);
  const body = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(body.detail ?? body.error ?? `The service answered ${reply.status}.`);
  return body;
}

// Sends the file, with the options that are filled in under `parent`. A newer upload ends an older one.
function send(path, parent) {
  const options = [...parent.querySelectorAll("[name]")].filter((field) => field.value);
  const query = new URLSearchParams(options.map((field) => [field.name, field.value]));
  upload.abort();
  upload = new AbortController();
  const headers = { "Content-Type": "application/octet-stream" };
  return call(`${path}?${query}`, { method: "POST", body: file, headers, signal: upload.signal });
}

function showError(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
  if ([...$("reading").querySelectorAll("[name]")].some((field) => message.includes(field.name))) {
    $("reading").open = true;
  }
}

function showProgress(stage, fraction) {
  $("running").hidden = !stage;
  $("choices").disabled = $("file").disabled = Boolean(stage);
  $("stage").textContent = stage;
  if (fraction === undefined) $("progress").removeAttribute("value");
  else $("progress").value = fraction;
}

function fail(error) {
  showProgress("");
  if (error.name !== "AbortError") showError(error.message);
}

function markTarget() {
  for (const cell of $("preview").querySelectorAll("th, td")) {
    cell.classList.toggle("target", cell.cellIndex === fields.target.selectedIndex);
  }
  const { offsetLeft, offsetWidth } = $("preview").querySelector(".target");
  const pane = $("preview").parentElement;
  pane.scrollLeft = offsetLeft + offsetWidth / 2 - pane.clientWidth / 2;
}

function showPreview({ columns, rows, head }) {
  const numeric = columns.filter((_, place) => head.some((line) => /^[^\p{L}]*\d[^\p{L}]*$/u.test(line[place])));
  const chosen = columns.includes(fields.target.value) ? fields.target.value : numeric.at(-1) ?? columns.at(-1);
  fields.target.replaceChildren(...columns.map((name) => new Option(name, name, false, name === chosen)));
  $("preview").replaceChildren();
  for (const [section, tag, lines] of [["createTHead", "th", [columns]], ["createTBody", "td", head]]) {
    const part = $("preview")[section]();
    for (const line of lines) {
      const cells = line.map((text) => Object.assign(document.createElement(tag), { textContent: text }));
      part.insertRow().append(...cells);
    }
  }
  $("file-facts").textContent = `${rows.toLocaleString("en")} rows, ${columns.length} columns`;
  $("choices").hidden = false;
  markTarget();
}

async function read() {
  showError("");
  $("choices").hidden = true;
  $("file-facts").textContent = "Reading…";
  try {
    showPreview(await send("preview", $("reading")));
  } catch (error) {
    if (error.name === "AbortError") return;
    $("file-facts").textContent = "Choose another file, or set a reading option";
    fail(error);
  }
}

function choose(chosen) {
  if (!chosen || $("file").disabled) return;
  file = chosen;
  $("file").value = ""; // so that the same file, once mended, can be chosen again
  $("form").reset();
  fields.target.replaceChildren();
  const words = file.name.replace(/(\.[a-z0-9]+)?(\.gz)?$/i, "").match(/[a-z0-9]+/gi) ?? ["model"];
  fields.name.value = words.join("_").toLowerCase().slice(0, 40);
  $("file-name").textContent = file.name;
  $("drop").classList.add("filled");
  $("reading").hidden = false;
  read();
}

function watch() {
  const events = new EventSource(`jobs/${job.id}/events`);
  events.onmessage = ({ data }) => {
    job = JSON.parse(data);
    showProgress(job.status === "queued" ? "queued" : job.progress.stage, job.progress.fraction);
    if (job.status === "queued" || job.status === "running") return;
    events.close();
    if (job.status === "succeeded") location.assign(`models/${job.model}:${job.version}/report`);
    else fail(new Error(job.error ?? "The fit was cancelled."));
  };
  // The browser reconnects by itself after a break, and gives up only when it is refused.
  events.onerror = () => {
    if (events.readyState !== EventSource.CLOSED) return;
    fail(new Error("The service stopped reporting. If the fit ends, its model will be listed here."));
  };
}

$("form").onsubmit = async (event) => {
  event.preventDefault();
  if ($("choices").hidden || $("choices").disabled) return;
  job = null;
  showError("");
  showProgress("uploading");
  try {
    job = await send("fit", $("form"));
    watch();
  } catch (error) {
    fail(error);
  }
};
$("cancel").onclick = () => (job ? call(`jobs/${job.id}/cancel`, { method: "POST" }).catch(fail) : upload.abort());
$("file").onchange = () => choose($("file").files[0]);
$("reading").onchange = () => $("file").disabled || read();
fields.target.onchange = markTarget;

document.ondragover = (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
};
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  choose(event.dataTransfer.files[0]);
};
// The back button can restore this page as it was left, with a stale list and a finished bar.
window.onpageshow = (event) => event.persisted && location.reload();
