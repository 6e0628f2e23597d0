// Charts as cards, and when each is drawn.
import { h } from "./dom.js";
import { colourOf, figureOf, shortName } from "./figure.js";
import { amount } from "./format.js";

// Plots outlive a refresh, so that what was hidden through a legend stays hidden.
const plots = new Map();
let drawing = 0;

/** `onRange` hears of a stretch of time that was dragged over, as two Dates. */
export function chartCard(chart, { owner, clock = "wall", severity, badges, extent, onRange }) {
  const id = `${owner}-${chart.id}`;
  if (!plots.has(id)) {
    plots.set(id, { element: h("div.plot", { role: "img", "aria-label": `Chart: ${chart.title}` }), hidden: new Set() });
  }
  const plot = Object.assign(plots.get(id), { chart, clock, extent, onRange });
  const bars = chart.kind === "categories" ? chart.series[0].x.length : 0;
  plot.element.style.minHeight = `${bars ? Math.max(50 + 24 * bars, 130) : 230}px`;
  const limits = Object.entries(chart.limits).map(([name, value]) => `${name}: ${amount(value, chart.unit)}`);
  const hasLegend = chart.kind === "time" || (chart.kind === "categories" && chart.series.length > 1);
  return h(
    `figure.card.chart.${severity ?? ""}`,
    { id, tabindex: -1 },
    h(
      "figcaption",
      h("h3", chart.title, severity && h(`span.badge.${severity}`, "evidence"), badges(), h("span.aside", limits.join(", "))),
      h("p.muted", chart.note),
    ),
    hasLegend && h("div.legend", chart.series.map((series, at) => legendKey(plot, series, `${id}-key-${at}`))),
    plot.element,
  );
}

/** Plotly's own legend takes its room from the plot, and no keyboard reaches it. */
function legendKey({ chart, hidden }, series, id) {
  const swatch = h(`span.swatch.${series.style}`);
  swatch.style.color = colourOf(chart, series);
  const key = h("button", { id, title: series.name, "aria-pressed": String(!hidden.has(series.name)) }, swatch, shortName(series.name));
  key.onclick = () => {
    if (!hidden.delete(series.name)) hidden.add(series.name);
    key.ariaPressed = String(!hidden.has(series.name));
    drawCharts();
  };
  return key;
}

/** Draws the cards that are in the document, top first, and forgets the others.
 * `onScreenDrawn` is called, perhaps repeatedly, once those in sight are done. */
export async function drawCharts(onScreenDrawn = () => {}) {
  const turn = ++drawing;
  for (const [id, { element }] of plots) {
    if (!element.isConnected) {
      window.Plotly?.purge(element);
      plots.delete(id);
    }
  }
  const top = (plot) => plot.element.getBoundingClientRect().top;
  for (const plot of [...plots.values()].sort((a, b) => top(a) - top(b))) {
    if (turn !== drawing || !window.Plotly) return;
    if (top(plot) > innerHeight) onScreenDrawn();
    await drawPlot(plot);
    await new Promise((resume) => setTimeout(resume));
  }
  onScreenDrawn();
}

async function drawPlot(plot) {
  const { element, chart, extent, hidden } = plot;
  const { color, borderTopColor, backgroundColor, fontFamily } = getComputedStyle(element.parentElement);
  const theme = { text: color, grid: borderTopColor, paper: backgroundColor, fontFamily };
  const { clientWidth: width, clientHeight: height } = element;
  const state = JSON.stringify([location.search, chart, extent, [...hidden], theme, width, height]);
  // A refresh would take away the tooltip that is being read.
  const isBeingRead = plot.search === location.search && element.matches(":hover");
  if (state === plot.drawn || isBeingRead) return;
  plot.search = location.search;
  const isNew = !plot.drawn;
  plot.drawn = state;
  const { data, layout } = figureOf(plot, theme, width);
  await Plotly.react(element, data, { ...layout, width, height }, { displayModeBar: false, showTips: false });
  if (!isNew) return;
  element.on("plotly_relayout", (change) => {
    const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (ends[0] && plot.onRange) plot.onRange(...ends.map((end) => new Date(end.padEnd(16, " 00:00").replace(" ", "T"))));
  });
}

addEventListener("resize", () => drawCharts());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts());
