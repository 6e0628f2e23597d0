// One process, as both the page and the HTML report show it.
import { h, joined } from "./dom.js";
import { UNKNOWN, amount, counted, moment, runtimeName } from "./format.js";
import { caveatNotes, chartGrid, evidenceLinks, findingCard, measureTiles, section, table } from "./parts.js";

const STATE_BADGES = { failing: "critical", silent: "warning", following: "good", buffered: "info" };

export function processName(process) {
  const { labels, service, id } = process;
  const pid = labels["process.pid"];
  return labels["k8s.pod.name"] ?? labels["service.instance.id"] ?? `${service} (${pid ? `pid ${pid}` : id.slice(0, 6)})`;
}

export function processFacts(process) {
  const runtime = [runtimeName(process.runtime), process.runtime_version].filter(Boolean).join(" ");
  const ending = process.exit_reason && `ended: ${process.exit_reason.replaceAll("_", " ")}`;
  return joined([runtime, process.collector, process.version && `version ${process.version}`, process.host && `on ${process.host}`, ending], " · ");
}

/** `extras` gives what goes beside a finding's rule, and `links` what goes under it; `afterFindings` stands under them all. */
export function processBody(detail, findings, { extras = () => null, links = () => null, afterFindings, onRange }) {
  const { process, charts, causes, sources, losses, floor_growth_bytes_per_second: growth } = detail;
  const { count, p50_ns: median } = process.pauses;
  return [
    caveatNotes(process),
    findings.map((finding) => findingCard(finding, extras(finding), [evidenceLinks(finding, charts, process.id), links(finding)])),
    afterFindings,
    measureTiles(process, {
      pause_p99_ns: `Median ${amount(median, "ns")}`,
      pause_max_ns: `Of ${counted(count, "pause")}`,
      allocation_bytes_per_second: `${amount(process.counters["AllocStat.allocated_bytes"], "bytes")} in all`,
      floor_bytes: growth && `rising ${amount(growth * 3600, "bytes")}/h`,
    }),
    chartGrid(charts, findings, process, { owner: process.id, clock: process.clock, onRange }),
    causes.length > 0 && section("What stopped it", process.biased && "a biased sample", causesTable(causes)),
    sources.length > 0 && section("Sources", null, sourcesTable(sources, [])),
    losses.length > 0 && section("Skipped", null, lossesTable(losses, [])),
    section("Counters and labels", null, factsTable(process)),
  ];
}

/** What stands under a review's findings, or in their place. */
export function verdict({ findings, not_evaluated: unjudged, failure }) {
  if (failure) return h("p.advice", `No alert names this process, but this range could not be checked: ${failure}`);
  if (!findings) return h("p.muted", "No alert names this process. Checking this range…");
  const reasons = unjudged.map(({ rule, reason }) => h("li", h("strong", rule), `: ${reason}`));
  const calm = findings.length ? null : h("span.calm", "No findings. ");
  if (!reasons.length) return calm;
  return h("details", h("summary", calm, `${counted(reasons.length, "rule")} could not be evaluated`), h("ul", reasons));
}

function causesTable(causes) {
  const time = (title, key) => ({ title, numeric: true, cell: (cause) => amount(cause[key], "ns") });
  return table(
    [
      { title: "Kind and cause", cell: (cause) => [cause.name, " ", cause.is_stall && h("span.badge", "not a collection")] },
      { title: "Count", numeric: true, cell: (cause) => amount(cause.count, "count") },
      ...[time("Total", "total_ns"), time("Median", "p50_ns"), time("p99", "p99_ns"), time("Longest", "max_ns")],
    ],
    causes,
  );
}

function factsTable(process) {
  const counters = Object.entries(process.counters).map(([name, value]) => [name, amount(value, name.match(/_(bytes|ns)$/)?.[1] ?? "count")]);
  const times = process.clock === "wall" ? [["first seen", moment(process.first_seen_ns)], ["last seen", moment(process.last_seen_ns)]] : [];
  const facts = [...counters, ["id", process.id], ...times, ...Object.entries(process.labels)];
  return h("dl.card.facts", facts.map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

/** `leading` columns say whose each row is. */
export function sourcesTable(sources, leading) {
  return table(
    [
      ...leading,
      { title: "Source", cell: (source) => [h("code", source.source ?? UNKNOWN), source.advice && h("p.advice", source.advice)] },
      { title: "Read as", cell: (source) => source.channel ?? UNKNOWN },
      { title: "State", cell: (source) => h(`span.badge.${STATE_BADGES[source.state] ?? ""}`, source.state ?? "unknown") },
      { title: "Unread", numeric: true, hint: "Written, and not read yet", cell: (source) => amount(source.lag_bytes, "bytes") },
      { title: "Last heard", numeric: true, cell: (source) => moment(source.heard_ns) },
    ],
    sources,
  );
}

export function lossesTable(losses, leading) {
  return table(
    [
      ...leading,
      { title: "What happened", cell: (loss) => loss.reason },
      { title: "Records", numeric: true, cell: (loss) => amount(loss.records, "count") },
      // A finished run may have no wall time.
      { title: "Latest", numeric: true, cell: (loss) => (loss.last_ns > 1e18 ? moment(loss.last_ns) : UNKNOWN) },
    ],
    losses,
  );
}
