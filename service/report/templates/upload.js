const $ = (id) => document.getElementById(id);
const fields = $("form").elements;
let file = null;

class Unreachable extends Error {
  message = "The service cannot be reached. Check your connection.";
}

function refusal(status, text) {
  try {
    return new Error(JSON.parse(text).detail);
  } catch {
    return new Error(`The service answered ${status}.`); // a proxy's own page
  }
}

async function call(url, options) {
  const reply = await fetch(url, options).catch(() => Promise.reject(new Unreachable()));
  if (!reply.ok) throw refusal(reply.status, await reply.text());
  return reply.json();
}

// The browser fails alike for a broken connection and for a file that has changed since it was chosen.
function whyUnsent() {
  const changed = new Error("The file has changed or moved since you chose it. Choose it again; your settings stay.");
  return file.slice(0, 1).arrayBuffer().then(() => new Unreachable(), () => changed);
}

// Sends the file, and gives the reply's text. Unlike fetch, this request tells how much has been sent.
function send(path, query, request = new XMLHttpRequest()) {
  return new Promise((resolve, reject) => {
    request.onload = () => (request.status < 300 ? resolve(request.response) : reject(refusal(request.status, request.response)));
    request.onerror = () => whyUnsent().then(reject);
    request.onabort = () => reject(new DOMException("", "AbortError"));
    request.open("POST", `${path}?${query}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.send(file);
  });
}

// A newer reading ends an older one.
let reading = new XMLHttpRequest();
function sendLatest(path, query) {
  reading.abort();
  reading = new XMLHttpRequest();
  return send(path, query, reading);
}

function filledIn(names) {
  return new URLSearchParams(names.map((name) => [name, fields[name].value]).filter(([, value]) => value));
}

const readingOptions = [...$("reading").querySelectorAll("[name]")].map((field) => field.name);

function showError(message, again = null) {
  $("error").textContent = message;
  $("problem").hidden = !message;
  $("again").hidden = !again;
  $("again").onclick = again;
  if (readingOptions.some((name) => message.includes(name))) $("reading").open = true;
}

function fail(error, again) {
  if (error.name !== "AbortError") showError(error.message, error instanceof Unreachable ? again : null);
}

// Tells `onChosen` whether the file is a new one. A file of the same name is taken to be the old one, mended.
function takeFiles(onChosen) {
  function choose(chosen) {
    if (!chosen || $("file").disabled) return;
    const isNew = chosen.name !== file?.name;
    file = chosen;
    $("file").value = ""; // so that the same file can be chosen again
    if (isNew) $("form").reset();
    $("file-name").textContent = file.name;
    $("drop").classList.add("filled");
    $("reading").hidden = false;
    onChosen(isNew);
  }
  $("file").onchange = () => choose($("file").files[0]);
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
}
