// Draws the data of farm/web/charts.py with Plotly. Each series differs in its marker and its line too.
"use strict";

// Neither red nor green, which mean a verdict.
const COLOURS = ["#2f7ed8", "#e69500", "#a05cc9", "#19b3b3", "#8a6a45", "#e377b8", "#7f8c99"];
const MARKERS = ["circle", "square", "diamond", "triangle-up", "x", "star"];
const DASHES = ["solid", "dash", "dashdot", "longdash", "dot"];
const nth = (list, index) => list[index % list.length];
// Plotly reads tags in its texts.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function trace(chart, [name, dots], index) {
  return {
    name: plain(name),
    x: dots.map((dot) => dot.when),
    y: dots.map((dot) => dot.value),
    customdata: dots.map((dot) => dot.link),
    text: dots.map((dot) => plain(name) + (dot.driver_change && `<br>driver ${plain(dot.driver_change)}`)),
    hovertemplate: `%{text}<br>%{x|%b %d, %H:%M}: %{y:,.5~r} ${chart.unit}<extra></extra>`,
    mode: "lines+markers",
    marker: { symbol: nth(MARKERS, index), size: dots.length > 40 ? 4 : 7 },
    line: { color: nth(COLOURS, index), dash: nth(DASHES, index), width: 1.5 },
  };
}

function driverMarks([, dots], index) {
  const line = { color: nth(COLOURS, index), dash: "dot", width: 1.5 };
  const changes = dots.filter((dot) => dot.driver_change);
  return changes.map(({ when }) => ({ type: "line", x0: when, x1: when, yref: "paper", y0: 0, y1: 1, line }));
}

async function draw(place) {
  const chart = JSON.parse(place.dataset.chart);
  const style = getComputedStyle(place);
  const axis = { gridcolor: style.getPropertyValue("--line"), zeroline: false, automargin: true, fixedrange: true };
  const scale = chart.is_logarithmic ? { type: "log", dtick: "D2", minorloglabels: "complete" } : {};
  const layout = {
    font: { family: style.fontFamily, size: 0.85 * parseFloat(style.fontSize), color: style.getPropertyValue("--quiet") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 0, r: 8, t: 8, b: 0 },
    xaxis: { ...axis, type: "date", nticks: 6 },
    yaxis: { ...axis, ...scale, tickformat: ",~r" },
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom" },
    shapes: chart.series.flatMap(driverMarks),
  };
  const traces = chart.series.map((series, index) => trace(chart, series, index));
  await Plotly.newPlot(place, traces, layout, { responsive: true, displayModeBar: false });
  place.on("plotly_click", ({ points }) => location.assign(points[0].customdata));
}

const drawAll = (root) => root.querySelectorAll(".chart").forEach(draw);
document.addEventListener("replacing", ({ target }) => target.querySelectorAll(".chart").forEach((place) => Plotly.purge(place)));
document.addEventListener("replaced", ({ target }) => drawAll(target));
matchMedia("(prefers-color-scheme: dark)").onchange = () => drawAll(document);
drawAll(document);
