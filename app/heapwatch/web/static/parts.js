// Pieces that several views, and the HTML report, are made of.
import { chartCard } from "./charts.js";
import { h } from "./dom.js";
import { UNKNOWN, amount, evidenceItem } from "./format.js";

const CAVEATS = {
  biased: ["biased sample", "The runtime logs only long and explicit collections, so counts and shares are too low, and percentiles too high."],
  synthetic: ["synthetic", "This data was generated. It was not recorded from a real runtime."],
  future_dated: ["future-dated", "Some events were dated in the future. They stand at the time they arrived, and are left out of the service's figures. Check the host's clock."],
};

export function section(title, aside, ...content) {
  return h("section", h("h2", title, aside && h("span.aside", aside)), content);
}

export function emptyNote(title, ...content) {
  return h("div.card.empty", h("h3", title), content);
}

function caveatsOf(subject) {
  return Object.keys(CAVEATS).filter((key) => subject[key]).map((key) => CAVEATS[key]);
}

export function caveatBadges(subject) {
  return caveatsOf(subject).map(([name, meaning]) => h("span.badge.caveat", { title: meaning }, name));
}

export function caveatNotes(subject) {
  return caveatsOf(subject).map(([name, meaning]) => h("p.caveat-note", h("span.badge.caveat", name), meaning));
}

export function ruleBadges(severities) {
  return Object.entries(severities).map(([rule, severity]) => h(`span.badge.${severity}`, { title: severity }, rule));
}

/** A column is { title, cell: (row) => content, numeric, hint }. */
export function table(columns, rows) {
  const kind = (column) => (column.numeric ? "numeric" : "");
  return h(
    "div.card.scrolls",
    h(
      "table",
      h("thead", h("tr", columns.map((column) => h(`th.${kind(column)}`, { scope: "col", title: column.hint }, column.title)))),
      h("tbody", rows.map((row) => h("tr", columns.map((column) => h(`td.${kind(column)}`, column.cell(row)))))),
    ),
  );
}

function floorText(floor) {
  return floor ? (floor.basis === "live" ? "" : "≤ ") + amount(floor.size_bytes, "bytes") : UNKNOWN;
}

function floorShare(floor) {
  if (!floor?.max_heap_bytes) return null;
  return `${Math.round((100 * floor.size_bytes) / floor.max_heap_bytes)}% of ${amount(floor.max_heap_bytes, "bytes")}`;
}

// The headline figures, under the names that the API's comparisons give them.
export const MEASURES = [
  { key: "pause_p99_ns", title: "Pause p99", hint: "99 in 100 pauses are within it", text: (f) => amount(f.pauses.p99_ns, "ns") },
  { key: "pause_max_ns", title: "Longest pause", hint: "The whole program stood still", text: (f) => amount(f.pauses.max_ns, "ns") },
  { key: "stopped_share", title: "Time stopped", hint: "The share spent in pauses", text: (f) => amount(f.stopped_share, "share") },
  { key: "allocation_bytes_per_second", title: "Allocation", hint: "The mean rate of one process", text: (f) => amount(f.allocation_bytes_per_second, "bytes_per_second") },
  { key: "floor_bytes", title: "Heap floor", hint: "Highest after collecting", text: (f) => floorText(f.floor), detail: (f) => floorShare(f.floor) },
];

/** `remark` may add to a measure's cell. */
export function measureColumns(remark = () => null) {
  return MEASURES.map((measure) => ({
    ...measure,
    numeric: true,
    cell: (row) => [measure.text(row), h("small", remark(row, measure.key) || measure.detail?.(row))],
  }));
}

/** With nothing reported at all, there are no tiles. */
export function measureTiles(figures, details = {}) {
  if (MEASURES.every((measure) => measure.text(figures) === UNKNOWN)) return null;
  return h(
    "dl.tiles",
    MEASURES.map((measure) => {
      const text = measure.text(figures);
      const detail = [measure.detail?.(figures), details[measure.key]].filter(Boolean).join(", ") || measure.hint;
      const bias = figures.biased && text !== UNKNOWN && /^(pause|stopped)/.test(measure.key);
      return h(
        "div.card",
        h("dt", measure.title),
        h("dd", h("strong", text), h("small", bias ? "From a biased sample" : text === UNKNOWN ? "Not reported" : detail)),
      );
    }),
  );
}

/** A flag that is broken after its hyphen gets copied wrongly. */
function withFlags(advice) {
  const pieces = advice.split(/((?<![^\s(])[-+]{1,2}[A-Za-z][^\s),]*(?<![.;:]))/);
  return pieces.map((piece, at) => (at % 2 ? h("code.flag", piece) : piece));
}

/** `extras` go beside the rule's name, and `links` under the remedy. */
export function findingCard(finding, extras, links) {
  const evidence = Object.entries(finding.evidence).filter(
    // Some values only repeat the remedy, or name another item.
    ([, value]) => value != null && !(typeof value === "string" && (value in finding.evidence || (value.length > 30 && finding.advice.includes(value)))),
  );
  return h(
    `article.card.finding.${finding.state === "resolved" ? "resolved" : finding.severity}`,
    h("p.heading", h(`span.badge.${finding.severity}`, finding.severity), h("strong", finding.rule), extras),
    h("h3", finding.summary),
    h("dl.evidence", evidence.map((item) => evidenceItem(...item)).map(([name, value]) => h("div", h("dt", name), h("dd", value)))),
    h("p.remedy", h("strong", "What to do "), withFlags(finding.advice)),
    h("p.links", links),
  );
}

export function evidenceLinks(finding, charts, owner) {
  const showing = charts.filter((chart) => chart.evidence_for.includes(finding.rule));
  return showing.map((chart) => h("a", { href: `#${owner}-${chart.id}` }, `${chart.title} ↓`));
}

/** Charts that are evidence for a finding come first, in the findings' order. */
export function chartGrid(charts, findings, subject, options) {
  const open = findings.filter((finding) => finding.state !== "resolved");
  const shows = (chart) => open.findIndex((finding) => chart.evidence_for.includes(finding.rule));
  const place = (chart) => (shows(chart) < 0 ? open.length : shows(chart));
  const ordered = charts.toSorted((a, b) => place(a) - place(b));
  const measured = charts.filter((chart) => ["time", "heatmap"].includes(chart.kind)).flatMap((chart) => chart.series);
  const ends = measured.filter((series) => series.style !== "dashed").flatMap((series) => [series.x[0], series.x.at(-1)]);
  const extent = [Math.min(...ends), Math.max(...ends)];
  return h("div.charts", ordered.map((chart) => chartCard(chart, { ...options, extent, badges: () => caveatBadges(subject), severity: open[shows(chart)]?.severity })));
}
