const USES = { number: "Number", category: "Category", time: "Time", ignore: "Left out" };
const SLOPES = { "": "Any way", up: "Only rises", down: "Only falls" };
// What the user has said of single columns, by name.
const uses = new Map();
const slopes = new Map();

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function offer(select, options, chosen) {
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
  return select;
}

function columnQuery() {
  const query = filledIn([...readingOptions, "target", "time", "group"]);
  const said = [...uses].filter(([name]) => name !== fields.target.value);
  const types = said.filter(([, use]) => use !== "ignore");
  for (const [name, use] of said) if (use === "ignore") query.append("ignore", name);
  if (types.length) query.set("types", JSON.stringify(Object.fromEntries(types)));
  return query;
}

function shapeOptions() {
  if (fields.method.value !== "auto") return [];
  const options = [...filledIn(["estimate"])];
  const ordered = [...slopes].filter(([name, slope]) => slope && name !== fields.target.value && uses.get(name) !== "ignore");
  const bounds = [fields.low, fields.high].map(({ value }) => (value ? Number(value) : null));
  if (ordered.length) options.push(["monotone", JSON.stringify(Object.fromEntries(ordered))]);
  if (bounds.some((bound) => bound !== null)) options.push(["bounds", JSON.stringify(bounds)]);
  return options;
}

function useSelect({ name, use }, place) {
  const select = element("select", { id: `use-${place}`, ariaLabel: `Use of ${name}` });
  select.onchange = () => {
    uses.set(name, select.value);
    read();
  };
  // Where the table was refused, nothing is known of a column but what the user said.
  const chosen = use ?? uses.get(name) ?? "";
  return offer(select, [...(chosen ? [] : [["", "As found"]]), ...Object.entries(USES)], chosen);
}

function showTable({ columns, target }) {
  const focused = document.activeElement.id;
  $("preview").replaceChildren();
  const [head, body] = [$("preview").createTHead(), $("preview").createTBody()];
  const [names, controls] = [head.insertRow(), head.insertRow()];
  const lines = columns[0].cells.map(() => body.insertRow());
  columns.forEach((column, place) => {
    const className = column.name === target ? "target" : column.use === "ignore" ? "unused" : "";
    const control = element("td", { className: column.name === target ? className : "" });
    control.append(column.name === target ? "To predict" : useSelect(column, place));
    controls.append(control);
    names.append(element("th", { className, textContent: column.name, title: column.note }));
    column.cells.forEach((textContent, row) => lines[row].append(element("td", { className, textContent })));
  });
  if (focused.startsWith("use-")) $(focused)?.focus();
}

function showSlopes({ columns, target, problem }) {
  if (problem) return;
  const numbers = columns.filter(({ name, use }) => use === "number" && name !== target).map(({ name }) => name);
  for (const name of slopes.keys()) if (!numbers.includes(name)) slopes.delete(name);
  const labels = numbers.map((name) => {
    const select = offer(element("select"), Object.entries(SLOPES), slopes.get(name));
    select.onchange = () => slopes.set(name, select.value);
    const label = element("label");
    label.append(`As ${name} grows`, select);
    return label;
  });
  $("slopes").replaceChildren(...labels);
}

function showPreview(preview) {
  const { columns, rows, sheets, sheet, target, time, warnings } = preview;
  const names = columns.map(({ name }) => [name, name]);
  for (const name of uses.keys()) if (!columns.some((column) => column.name === name)) uses.delete(name);
  const found = fields.time.value || preview.problem ? "As found" : `As found: ${time ?? "the order of the rows"}`;
  offer(fields.target, names, target);
  offer(fields.time, [["", found], ["none", "No order"], ...names], fields.time.value);
  offer(fields.group, [["", "None"], ...names], fields.group.value);
  offer($("sheet-list"), sheets.map((name) => [name, name]), sheet);
  $("sheets").hidden = sheets.length < 2;
  $("warnings").replaceChildren(...warnings.map((textContent) => element("li", { textContent })));
  $("warnings").hidden = !warnings.length;
  const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
  $("file-facts").textContent = `${count(rows, "row")}, ${count(columns.length, "column")}`;
  $("choices").hidden = false;
  showTable(preview);
  showSlopes(preview);
}

function scrollToTarget() {
  const { offsetLeft, offsetWidth } = $("preview").querySelector(".target");
  const pane = $("preview").parentElement;
  pane.scrollLeft = offsetLeft + offsetWidth / 2 - pane.clientWidth / 2;
}

function forgetColumns() {
  uses.clear();
  slopes.clear();
  for (const select of [fields.target, fields.time, fields.group, $("slopes")]) select.replaceChildren();
}
