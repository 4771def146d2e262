// The table of features. Users' text enters the page only through textContent.
const PAGE = 200, SCORE = 2;
const DECIMALS = { minimumFractionDigits: 4, maximumFractionDigits: 4 };
const SIGNIFICANT = { minimumSignificantDigits: 5, maximumSignificantDigits: 5 };
const ONLY_IF_WIDE = ["total", "alone"];
const byId = (id) => document.getElementById(id);
const columns = JSON.parse(byId("data").textContent);
const rows = columns[0][1].map((_, row) => columns.map(([, values]) => values[row]));
const numeric = rows[0].map((cell) => typeof cell === "number");
const whole = columns.map(([, values]) => values.every(Number.isInteger));
const highest = rows.reduce((most, row) => Math.max(most, row[SCORE]), 1e-300);
const addUp = columns.some(([name]) => name === "total");
let limit = PAGE;

function add(parent, tag, column, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (numeric[column]) element.className = "number";
  if (ONLY_IF_WIDE.includes(columns[column][0])) element.classList.add("wide");
  return element;
}

function format(cell, column) {
  const digits = whole[column] || columns[column][0] === "stability" ? {} : addUp ? DECIMALS : SIGNIFICANT;
  return numeric[column] ? cell.toLocaleString("en", digits) : cell;
}

function draw() {
  const wanted = byId("search").value.trim().toLowerCase();
  const found = rows.filter((row) => row.some((cell, at) => !numeric[at] && cell.toLowerCase().includes(wanted)));
  const body = byId("features").tBodies[0];
  body.replaceChildren();
  for (const row of found.slice(0, limit)) {
    const line = body.insertRow();
    row.forEach((cell, column) => add(line, "td", column, format(cell, column)));
    line.cells[SCORE].classList.add("score");
    line.cells[SCORE].style.setProperty("--share", `${(100 * Math.max(row[SCORE], 0)) / highest}%`);
  }
  byId("shown").textContent = `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  byId("more").hidden = found.length <= limit;
}

const header = byId("features").tHead.insertRow();
columns.forEach(([name], column) => {
  const cell = add(header, "th", column);
  add(cell, "button", column, name).onclick = () => {
    const sign = cell.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.cells) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    rows.sort((a, b) => sign * ((a[column] > b[column]) - (a[column] < b[column])) || a[0] - b[0]);
    draw();
  };
});
byId("search").oninput = () => { limit = PAGE; draw(); };
byId("more").onclick = () => { limit += 5 * PAGE; draw(); };
draw();
