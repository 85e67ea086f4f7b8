async function download(event) {
  event.preventDefault();
  try {
    const rows = await send("check/flagged", filledIn(readingOptions));
    const href = URL.createObjectURL(new Blob([rows], { type: "text/csv" }));
    const name = `${file.name.replace(/\.[^.]*$/, "")}.flagged.csv`;
    Object.assign(document.createElement("a"), { href, download: name }).click();
  } catch (error) {
    fail(error, download);
    $("problem").scrollIntoView();
  }
}

async function check() {
  showError("");
  $("scores").replaceChildren();
  $("file-facts").textContent = "Checking…";
  try {
    // The service has escaped every name and cell in this.
    $("scores").innerHTML = await sendLatest("check", filledIn(readingOptions));
    $("download")?.addEventListener("click", download);
  } catch (error) {
    if (error.name === "AbortError") return;
    fail(error, check);
  }
  $("file-facts").textContent = "Drop another file here, or choose one";
}

takeFiles(check);
$("reading").onchange = check;
$("form").onsubmit = (event) => event.preventDefault();
