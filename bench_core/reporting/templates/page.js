const selectAll = (selector, root = document) => [...root.querySelectorAll(selector)];

// A visible table that is wider than its card becomes a list of labelled cells.
function fitTables() {
  for (const table of selectAll("table").filter((table) => table.checkVisibility())) {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentNode.clientWidth + 1);
  }
}
addEventListener("resize", fitTables);
for (const details of selectAll("details")) details.ontoggle = fitTables;

function showView(hash) {
  const views = selectAll(".view");
  const current = views.find((view) => `#${view.id}` === hash) ?? views[0];
  for (const view of views) view.hidden = view !== current;
  for (const tab of selectAll("nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === `#${current.id}` ? "page" : null;
  }
  fitTables();
}
for (const tab of selectAll("nav a")) {
  tab.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    // MLflow shows the page in a sandboxed frame, where a link cannot navigate.
    event.preventDefault();
    const hash = tab.getAttribute("href");
    showView(hash);
    if (window === top) location.hash = hash;
  };
}
addEventListener("hashchange", () => showView(location.hash));
showView(location.hash);

for (const select of selectAll("select")) {
  select.onchange = () => {
    for (const { value, selected } of select.options) document.getElementById(value).hidden = !selected;
    fitTables();
  };
}

const SI_FACTORS = { k: 1e3, M: 1e6, G: 1e9, T: 1e12 };
function parseNumber(text) {
  const [, digits, prefix] = text.replace("−", "-").replaceAll(",", "").match(/(-?[\d.]+)(?: ([kMGT]))?/);
  return Number(digits) * (SI_FACTORS[prefix] ?? 1);
}

// A row holds its own part of the plot, so the plot is sorted with it.
function sortRows(header) {
  const isNumeric = header.classList.contains("number");
  const initialOrder = isNumeric && header.cellIndex > 0 ? "descending" : "ascending";
  const reversedOrder = { ascending: "descending", descending: "ascending" }[header.ariaSort];
  for (const cell of header.parentNode.cells) cell.ariaSort = null;
  header.ariaSort = reversedOrder ?? initialOrder;
  const direction = header.ariaSort === "ascending" ? 1 : -1;
  const compareTexts = isNumeric
    ? (a, b) => parseNumber(a) - parseNumber(b)
    : new Intl.Collator("en", { numeric: true }).compare;
  const isBlank = (text) => text === "" || text === "–";
  const body = header.closest("table").tBodies[0];
  const entries = [...body.rows].map((row) => [row.cells[header.cellIndex].textContent, row]);
  // Blank cells go last in either direction.
  entries.sort(([a], [b]) => (isBlank(a) || isBlank(b) ? isBlank(a) - isBlank(b) : direction * compareTexts(a, b)));
  body.append(...entries.map(([, row]) => row));
  fitTables();
}
for (const header of selectAll("th")) header.onclick = () => sortRows(header);

let isPlaying = !matchMedia("(prefers-reduced-motion: reduce)").matches;
let frameIndex = 0;
const animations = selectAll(".animation");
for (const animation of animations) animation.onclick = () => (isPlaying = !isPlaying);
setInterval(() => {
  if (!isPlaying) return;
  frameIndex += 1;
  for (const animation of animations.filter((animation) => animation.offsetParent)) {
    const path = animation.querySelector("path");
    const frames = path.dataset.frames.split(";");
    path.setAttribute("d", frames[frameIndex % frames.length]);
  }
}, 160);
