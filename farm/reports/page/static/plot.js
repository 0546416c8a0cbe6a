
// Speed against size, on two logarithmic axes, for the results that the filter keeps.
const MARGIN = { left: 58, right: 24, top: 26, bottom: 40 };
const DOT = 3; // Pixels. Of the points of a device that fall on one dot, only the first is drawn.
const canvas = byId("plot");
// Neither red nor green, which mean a verdict. Beyond these, hues are spread by the golden angle.
const COLOURS = ["#2f7ed8", "#e69500", "#a05cc9", "#19b3b3", "#8a6a45", "#e377b8"];
const colourOf = (target) => COLOURS[target] ?? `hsl(${(137.5 * target) % 360} 45% 50%)`;
const gflops = (row) => columns.flops[row] / columns.time[row] / 1000;

let dots = [];

function axis(values, from, to) {
  const low = Math.floor(values.reduce((a, b) => Math.min(a, b)));
  const high = Math.max(low + 1, Math.ceil(values.reduce((a, b) => Math.max(a, b))));
  const decades = Array.from({ length: high - low + 1 }, (_, step) => low + step);
  return { decades, at: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

function drawGrid(pen, across, up, width, height) {
  const label = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 1 });
  const floor = height - MARGIN.bottom;
  pen.font = "12px system-ui, sans-serif";
  pen.fillStyle = getComputedStyle(canvas).color;
  pen.fillText("GFLOP/s", 0, 12);
  pen.textAlign = "center";
  pen.fillText("operations in the case", width / 2, height - 4);
  across.decades.forEach((decade) => pen.fillText(label.format(10 ** decade), across.at(decade), floor + 16));
  pen.textAlign = "right";
  up.decades.forEach((decade) => pen.fillText(label.format(10 ** decade), MARGIN.left - 8, up.at(decade) + 4));
  pen.globalAlpha = 0.25;
  across.decades.forEach((decade) => pen.fillRect(across.at(decade), MARGIN.top, 1, floor - MARGIN.top));
  up.decades.forEach((decade) => pen.fillRect(MARGIN.left, up.at(decade), width - MARGIN.left - MARGIN.right, 1));
}

function drawPlot() {
  const rows = kept.filter((row) => columns.time[row] && columns.flops[row]);
  canvas.style.display = byId("legend").style.display = rows.length ? "" : "none";
  const [width, height, pen] = [canvas.clientWidth, canvas.clientHeight, canvas.getContext("2d")];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  dots = [];
  byId("pointed").textContent = `${counted(rows.length)} timed results, of those that the filter below keeps.`;
  if (!rows.length) return;

  const [xs, ys] = [rows.map((row) => Math.log10(columns.flops[row])), rows.map((row) => Math.log10(gflops(row)))];
  const across = axis(xs, MARGIN.left, width - MARGIN.right);
  const up = axis(ys, height - MARGIN.bottom, MARGIN.top);
  drawGrid(pen, across, up, width, height);
  const taken = new Set();
  rows.forEach((row, index) => {
    const [x, y] = [across.at(xs[index]), up.at(ys[index])];
    const place = (Math.round(x / DOT) * height + Math.round(y / DOT)) * targets.length + columns.target[row];
    if (!taken.has(place)) dots.push({ x, y, row });
    taken.add(place);
  });
  const size = dots.length > 1000 ? DOT : 2 * DOT;
  const colours = targets.map((_, target) => colourOf(target));
  pen.globalAlpha = 0.7;
  for (const { x, y, row } of dots) {
    pen.fillStyle = colours[columns.target[row]];
    pen.fillRect(x - size / 2, y - size / 2, size, size);
  }
}

canvas.onmousemove = ({ offsetX, offsetY }) => {
  if (!dots.length) return;
  const distance = ({ x, y }) => (x - offsetX) ** 2 + (y - offsetY) ** 2;
  const { row } = dots.reduce((nearest, dot) => (distance(dot) < distance(nearest) ? dot : nearest));
  const where = `${textOf("case", row)} with ${textOf("kernel", row)} on ${targets[columns.target[row]]}`;
  byId("pointed").textContent = `${where}: ${duration(columns.time[row])}, ${gflops(row).toPrecision(3)} GFLOP/s`;
};
targets.forEach((title, target) => {
  const swatch = element("span", "", "■ ");
  swatch.style.color = colourOf(target);
  byId("legend").append(element("span", "", swatch, title));
});
window.onresize = drawPlot;
