// Turns one of the API's charts into a Plotly figure.
import { amount, scaleFor } from "./format.js";

// Each can be told from its neighbours on both themes, and with the common kinds of colour blindness.
const COLOURS = ["#3b82f6", "#f08c1a", "#14a88a", "#c865c9", "#d9b310", "#5fb8e0", "#e0596b", "#8a7be8", "#8fa33a", "#8b95a5"];
const FAINT_COLOURS = ["#9aa5b5", "#14a88a"];
const FORECAST_COLOUR = "#f08c1a";
const LIMIT_COLOUR = "#e5484d";
// A limit further above the data than this would flatten it, so it is only named.
const FARTHEST_LIMIT = 8;
const CLOCK_TITLES = { uptime: "seconds since it started", mutator: "seconds of its own CPU time", none: "pauses, in order" };
const LONGEST_NAME = 46;

/** Plotly reads tags and entities in any text that it is given. */
function plainText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** A method's name says most at its end, just before the signature. */
export function shortName(name) {
  if (name.length <= LONGEST_NAME) return name;
  const head = name.includes(".") ? name.replace(/ ?\(.*\)\S*$/s, "") : name;
  return head.length <= LONGEST_NAME ? head : `${head.slice(0, 12)}…${head.slice(13 - LONGEST_NAME)}`;
}

/** Plotly knows no time zones, so it is given the local time. */
function position(timeNs, clock) {
  if (clock !== "wall") return timeNs / 1e9;
  const timeMs = timeNs / 1e6;
  return new Date(timeMs - new Date(timeMs).getTimezoneOffset() * 60e3).toISOString().slice(0, -1);
}

/** All charts begin and end together, so that a moment is found in each. Only a forecast goes further. */
function timeRange(chart, [from, to]) {
  const end = Math.max(to, ...chart.series.filter((series) => series.style === "dashed").flatMap((series) => series.x));
  return end > from ? [from - (end - from) / 60, end + (end - from) / 60] : undefined;
}

export function figureOf({ chart, clock, extent, hidden }, theme, width) {
  const visible = chart.series.filter((series) => !hidden.has(series.name));
  const highest = visible.reduce((most, series) => series.y.reduce((a, b) => Math.max(a, b), most), 0);
  const limits = Object.entries(chart.limits).filter(([, value]) => value <= FARTHEST_LIMIT * highest);
  const [size, suffix] = scaleFor(Math.max(highest, ...limits.map(([, value]) => value)), chart.unit);
  const axis = { gridcolor: theme.grid, linecolor: theme.grid, zerolinecolor: theme.grid };
  const values = { ...axis, ticksuffix: suffix, rangemode: "tozero", fixedrange: true, ticklabelstandoff: 4, exponentformat: "none", separatethousands: true };
  const names = { ...axis, type: "category", showgrid: false, fixedrange: true };
  const times = {
    ...axis,
    showgrid: false,
    showline: true,
    ticks: "outside",
    tickcolor: theme.grid,
    spikethickness: -1,
    range: timeRange(chart, extent)?.map((time) => position(time, clock)),
    ...(clock === "wall" ? { type: "date" } : { type: "linear", title: { text: CLOCK_TITLES[clock], standoff: 6 } }),
  };
  const layout = {
    font: { family: theme.fontFamily, size: 12, color: theme.text },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 76, r: 16, t: 8, b: chart.kind === "curve" || chart.kind === "categories" ? 28 : 44 },
    hoverlabel: { bgcolor: theme.paper, bordercolor: theme.grid, font: { color: theme.text }, namelength: -1 },
    hoverdistance: 50,
    hovermode: chart.kind === "time" ? "x unified" : "closest",
    showlegend: false,
    barmode: "stack",
    bargap: 0.2,
    xaxis: chart.kind === "curve" ? names : times,
    yaxis: values,
  };
  if (chart.kind === "heatmap") {
    return { data: [heatmapTrace(chart, clock)], layout: { ...layout, margin: { ...layout.margin, r: 90 }, yaxis: { ...names, ticks: "" } } };
  }
  const isSideways = chart.kind === "categories";
  if (isSideways) {
    const labels = chart.series[0].x.map((name) => `${plainText(width < 480 ? name.slice(0, 18) : shortName(name))} `);
    layout.xaxis = values;
    layout.yaxis = { ...names, automargin: true, autorange: "reversed", tickvals: labels.map((_, at) => at), ticktext: labels };
  } else if (limits.length) {
    layout.yaxis = { ...values, range: [0, (1.12 * Math.max(highest, ...limits.map(([, value]) => value))) / size] };
    layout.shapes = limits.map(([name, value]) => ({
      type: "line", xref: "paper", x0: 0, x1: 1, y0: value / size, y1: value / size,
      line: { color: LIMIT_COLOUR, width: 1.5, dash: "dot" },
      label: { text: name, textposition: "start", yanchor: "bottom", font: { color: LIMIT_COLOUR, size: 11 } },
    }));
  }
  const data = visible.map((series) => {
    const scaled = series.y.map((value) => (value == null ? null : value / size));
    const shown = series.y.map((value) => plainText(amount(value, chart.unit)));
    const trace = { name: plainText(shortName(series.name)), ...styleOf(series, colourOf(chart, series)) };
    if (chart.kind === "time") {
      return { ...trace, x: series.x.map((time) => position(time, clock)), y: scaled, hovertext: shown, hovertemplate: "%{hovertext}" };
    }
    const hovertext = series.x.map((name, at) => `${plainText(name.slice(0, 160))}<br>${trace.name}: ${shown[at]}`);
    const placed = isSideways ? { x: scaled, y: series.x.map((_, at) => at), orientation: "h" } : { x: series.x, y: scaled };
    return { ...trace, ...placed, hovertext, hoverinfo: "text" };
  });
  return { data, layout };
}

export function colourOf(chart, series) {
  const faint = chart.series.filter((each) => each.style.startsWith("faint"));
  if (series.style === "dashed") return FORECAST_COLOUR;
  return FAINT_COLOURS[faint.indexOf(series)] ?? COLOURS[chart.series.indexOf(series) % COLOURS.length];
}

function styleOf(series, color) {
  const mode = series.x.length < 30 || series.y.includes(null) ? "lines+markers" : "lines";
  return {
    line: { mode, line: { color, width: 2.2 }, marker: { size: 5 }, zorder: 1 },
    faint: { mode, line: { color, width: 1.1 }, marker: { size: 3 } },
    dashed: { mode: "lines", line: { color, width: 2.2, dash: "dash" } },
    points: { mode: "markers", cliponaxis: false, marker: { color, size: 6, opacity: 0.85 } },
    stack: { mode: "lines", stackgroup: "all", line: { color, width: 0.8 }, fillcolor: `${color}b0` },
    bars: { type: "bar", marker: { color, line: { width: 0 } } },
    faint_bars: { type: "bar", marker: { color, opacity: 0.35, line: { width: 0 } } },
  }[series.style];
}

/** Colour goes by the square root, so that a cell with one pause shows beside one with a thousand. */
function heatmapTrace(chart, clock) {
  const z = chart.series.map((row) => row.y.map((value) => (value ? Math.sqrt(value) : null)));
  const top = z.flat().reduce((a, b) => Math.max(a, b), 1);
  const marks = [...new Set([0.1, 0.4, 1].map((share) => Math.ceil(share * Math.round(top ** 2))))];
  return {
    type: "heatmap",
    x: chart.series[0].x.map((time) => position(time, clock)),
    y: chart.series.map((row) => row.name),
    z,
    zmin: 0,
    zmax: top,
    ygap: 1,
    colorscale: [[0, "rgba(59,130,246,0.25)"], [0.5, "rgba(59,130,246,1)"], [0.75, "rgba(190,90,200,1)"], [1, "rgba(240,140,26,1)"]],
    colorbar: { thickness: 8, outlinewidth: 0, tickvals: marks.map(Math.sqrt), ticktext: marks.map((mark) => amount(mark, chart.unit)) },
    text: chart.series.map((row) => row.y.map((value) => amount(value, chart.unit))),
    hovertemplate: "%{x}<br>%{y}: %{text}<extra></extra>",
    hoverongaps: false,
  };
}
