const POLL_MILLISECONDS = 2000;
let stop = () => {}; // what Cancel does just now

// Reading the file

async function read() {
  showError("");
  $("preview").ariaBusy = "true";
  try {
    const reply = sendLatest("preview", columnQuery());
    const own = reading;
    const preview = JSON.parse(await reply);
    const suggestion = fields.name.value ? null : await suggestName(preview.target);
    if (own !== reading) return;
    if (suggestion) {
      fields.name.value = suggestion.name;
      showNameNote(suggestion.note);
    }
    const targetMoved = $("preview").querySelector(".target")?.textContent !== preview.target;
    showPreview(preview);
    if (targetMoved) scrollToTarget();
    if (preview.problem) showError(preview.problem);
  } catch (error) {
    if (error.name === "AbortError") return;
    if ($("choices").hidden) $("file-facts").textContent = "Choose another file, or set a reading option";
    fail(error, read);
  }
  $("preview").ariaBusy = "false";
}

function readAfresh() {
  $("choices").hidden = true;
  $("preview").replaceChildren();
  $("file-facts").textContent = "Reading…";
  read();
}

// Naming the model

function asName(text) {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return /[a-z]/.test(plain) ? plain.match(/[a-z0-9]+/g).join("_").slice(0, 40) : "";
}

async function suggestName(target) {
  const stem = file.name.replace(/(\.[a-z0-9]+)?(\.gz)?$/i, "");
  const digits = stem.match(/[0-9]+/g)?.join("_").slice(0, 30) ?? new Date().toISOString().slice(0, 10);
  const name = asName(stem) || asName(target) || `fit_${digits}`;
  const { free } = await call(`naming?${new URLSearchParams({ name })}`);
  const note = free === name ? "" : `The name ${name} is taken. Enter it here if this is a new version of that model.`;
  return { name: free, note };
}

function showNameNote(note, replaces = false) {
  $("name-note").textContent = note;
  $("taken").hidden = !note;
  $("promotion").hidden = !replaces;
}

// Gives whether the fit would replace something that the user has not been told of.
async function checkName() {
  const name = fields.name.value;
  const { live, is_fitting } = await call(`naming?${new URLSearchParams({ name })}`);
  if (name !== fields.name.value) return false;
  const note = live
    ? `This fit will replace the live version of ${name}: version ${live.version}, which predicts ${live.target}. That version is kept.`
    : is_fitting ? `Another fit of ${name} is under way, and this one will replace it.` : "";
  const isNews = note && note !== $("name-note").textContent;
  showNameNote(note, Boolean(note));
  return isNews;
}

// Fitting

function showProgress(stage, fraction) {
  $("running").hidden = !stage;
  for (const id of ["choices", "file", "sheet-list"]) $(id).disabled = Boolean(stage);
  $("reading").inert = Boolean(stage);
  $("stage").textContent = stage;
  if (fraction === undefined) $("progress").removeAttribute("value");
  else $("progress").value = fraction;
}

function end(error) {
  showProgress("");
  fail(error.name === "AbortError" ? new Error("The fit was cancelled.") : error, fit);
  refreshLists();
}

const cancel = (id) => call(`jobs/${id}/cancel`, { method: "POST" });

function watch({ id }, isUnwanted) {
  stop = () => {
    isUnwanted = true;
    cancel(id).catch((error) => fail(error, stop));
  };
  if (isUnwanted) stop();
  const events = new EventSource(`jobs/${id}/events`);
  events.onmessage = ({ data }) => {
    const job = JSON.parse(data);
    showProgress(job.status === "queued" ? "queued" : job.progress.stage, job.progress.fraction);
    if (job.status === "queued" || job.status === "running") return;
    events.close();
    if (job.status !== "succeeded") end(new Error(job.error ?? "The fit was cancelled."));
    else if (isUnwanted) end(new Error(`The fit had already ended, as version ${job.version} of ${job.model}.`));
    else location.assign(`models/${job.model}:${job.version}/report`);
  };
  // The browser reconnects by itself after a break, and gives up only when it is refused.
  events.onerror = () => {
    if (events.readyState !== EventSource.CLOSED) return;
    end(new Error("The service stopped reporting. The lists below show what became of the fit."));
  };
}

async function fit() {
  if ($("choices").hidden || $("choices").disabled) return;
  const request = new XMLHttpRequest();
  let [isSent, isUnwanted] = [false, false];
  request.upload.onprogress = ({ loaded, total }) => isUnwanted || showProgress("uploading", loaded / total);
  request.upload.onload = () => {
    isSent = true;
    showProgress("checking");
  };
  // Once the whole file is there, a job may exist, and only the reply tells which to cancel.
  stop = () => {
    isUnwanted = true;
    showProgress("cancelling");
    if (!isSent) request.abort();
  };
  showError("");
  showProgress("uploading");
  try {
    if (await checkName()) return showProgress("");
    if (isUnwanted) throw new DOMException("", "AbortError");
    const query = new URLSearchParams([...columnQuery(), ...filledIn(["name", "method"]), ...shapeOptions()]);
    if (!$("promotion").hidden) query.set("promote", fields.promote.checked);
    const job = JSON.parse(await send("fit", query, request));
    watch(job, isUnwanted);
  } catch (error) {
    end(error);
  }
}

// The lists

async function refreshLists() {
  const text = await fetch(location.href).then((reply) => reply.text(), () => "");
  const fresh = new DOMParser().parseFromString(text, "text/html");
  for (const id of ["fits", "models"]) {
    const list = fresh.getElementById(id);
    if (list && !list.isEqualNode($(id))) $(id).replaceWith(list);
  }
}

setInterval(() => document.hidden || !document.querySelector("[data-job]") || refreshLists(), POLL_MILLISECONDS);
document.onclick = ({ target }) => target.dataset.job && cancel(target.dataset.job).then(refreshLists, fail);

takeFiles((isNew) => {
  if (isNew) {
    forgetColumns();
    $("sheets").hidden = true;
    $("shape").disabled = false;
  }
  readAfresh();
});
$("form").onsubmit = (event) => {
  event.preventDefault();
  fit();
};
$("cancel").onclick = () => stop();
$("reading").onchange = readAfresh;
$("sheet-list").onchange = () => {
  fields.sheet.value = $("sheet-list").value;
  readAfresh();
};
fields.target.onchange = fields.time.onchange = fields.group.onchange = read;
fields.method.onchange = () => ($("shape").disabled = fields.method.value !== "auto");
fields.name.oninput = () => checkName().catch((error) => showNameNote(fields.name.value && error.message));
// The back button can restore this page as it was left, with a stale list and a finished bar.
window.onpageshow = (event) => event.persisted && location.reload();
