// The list of results. Only one page of it is ever in the document, and all text goes in as text.
"use strict";

const PAGE = 100;
const byId = (id) => document.getElementById(id);
const { targets, texts, columns } = JSON.parse(byId("data").textContent);
const everyRow = Array.from(columns.case ?? [], (_, row) => row);
const filter = byId("filter");
const textOf = (name, row) => texts[columns[name][row]];
const isRed = (row) => columns.group[row] >= 0;
const counted = (number) => number.toLocaleString("en");

let kept = everyRow;
let first = 0;
let lowerTexts = null;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function duration(us) {
  const [size, unit] = us >= 1e6 ? [1e6, "s"] : us >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  return us ? `${Number((us / size).toPrecision(3))} ${unit}` : "";
}

function mismatch(row) {
  return byId(`row-${row}`)?.content.cloneNode(true) ?? element("pre", "", textOf("message", row));
}

function resultRow(row) {
  const [outcome, verdict] = [textOf("outcome", row), textOf("verdict", row)];
  const word = ["ok", "new_failure"].includes(verdict) ? outcome : `${outcome} (${verdict})`;
  const line = element(
    "tr",
    "",
    element("td", isRed(row) ? "red" : outcome === "pass" ? "green" : "incomplete", word),
    element("td", "long", textOf("case", row)),
    element("td", "", targets[columns.target[row]]),
    element("td", "", textOf("kernel", row)),
    element("td", "number", duration(columns.time[row])),
  );
  if (byId(`row-${row}`) || columns.message[row]) {
    let opened = null;
    line.tabIndex = 0;
    line.onkeydown = (event) => event.key === "Enter" && line.click();
    line.onclick = () => {
      opened?.remove();
      opened = opened ? null : element("tr", "", element("td", "long", mismatch(row)));
      if (opened) {
        opened.firstChild.colSpan = line.children.length;
        line.after(opened);
      }
    };
  }
  return line;
}

function showPage(start) {
  first = start;
  const end = Math.min(kept.length, first + PAGE);
  byId("rows").replaceChildren(...kept.slice(first, end).map(resultRow));
  byId("extent").textContent = end ? `${counted(first + 1)} to ${counted(end)} of ${counted(kept.length)}` : "None";
  byId("previous").disabled = first === 0;
  byId("next").disabled = end === kept.length;
}

function applyFilter() {
  const wanted = Object.fromEntries(new FormData(filter));
  const tests = [];
  for (const word of wanted.words.toLowerCase().split(/\s+/).filter(Boolean)) {
    lowerTexts ??= texts.map((text) => text.toLowerCase());
    const hits = lowerTexts.map((text) => text.includes(word));
    tests.push((row) => hits[columns.case[row]] || hits[columns.kernel[row]] || hits[columns.message[row]]);
  }
  if (wanted.show) tests.push(wanted.show === "red" ? isRed : (row) => textOf("outcome", row) === wanted.show);
  if (wanted.suite) tests.push((row) => textOf("suite", row) === wanted.suite);
  for (const name of ["target", "group"]) {
    if (wanted[name]) tests.push((row) => columns[name][row] === Number(wanted[name]));
  }
  kept = everyRow.filter((row) => tests.every((test) => test(row)));
  kept.sort(wanted.order ? (a, b) => columns.time[b] - columns.time[a] : (a, b) => isRed(b) - isRed(a));
  showPage(0);
  drawPlot();
}

function narrowTo(wanted) {
  filter.reset();
  for (const [name, value] of Object.entries(wanted)) filter.elements[name].value = value;
  applyFilter();
  byId("results").scrollIntoView();
}

filter.oninput = applyFilter;
filter.onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => showPage(first - PAGE);
byId("next").onclick = () => showPage(first + PAGE);
for (const button of document.querySelectorAll("button[data-suite], button[data-group]")) {
  button.onclick = () => narrowTo(button.dataset);
}
document.addEventListener("DOMContentLoaded", applyFilter);
