// One service: its alerts, its processes against each other, and its versions against each other.
import { nothingHere } from "./absence.js";
import { alertAge, alertLink, alertRow, worstProcess } from "./alerts.js";
import { processName } from "./detail.js";
import { h, joined } from "./dom.js";
import { amount, counted, moment, roughly, runtimeName } from "./format.js";
import { caveatBadges, caveatNotes, chartGrid, evidenceLinks, findingCard, measureColumns, measureTiles, ruleBadges, section, table } from "./parts.js";
import { ask, current, filters, linkTo, pager, paging, range, zoomTo } from "./route.js";

// A version's figure is marked from this multiple of the one before.
const NOTABLY_WORSE = 1.5;
const SHOWN_IN_SOURCES = ["SourceSilent", "PipelineLagging"];
// The service under which the pipeline raises alerts about itself. It has no processes.
const PIPELINE = "heapwatch";

export async function serviceView(overviewSoon) {
  const name = current().service ?? "";
  const chosen = { ...range(), ...filters(), search: null, service: name };
  const [overview, { service, versions, charts }, peers, { alerts }] = await Promise.all([
    overviewSoon,
    ask("service", chosen),
    ask("service/processes", { ...chosen, ...paging() }),
    ask("alerts", { service: name }),
  ]);
  const open = alerts.filter((alert) => alert.state !== "resolved");
  const serious = open.filter((alert) => alert.severity !== "info");
  const inFull = [serious, open, alerts].find((some) => some.length) ?? [];
  const others = alerts.filter((alert) => !inFull.includes(alert));
  const card = (alert) => findingCard(alert, alertAge(alert, overview.now_ns), [
    worstProcess(alert) && h("a", { href: alertLink(alert) }, alert.processes > 1 ? "Open the worst process →" : "Open the process →"),
    evidenceLinks(alert, charts, "service"),
    SHOWN_IN_SOURCES.includes(alert.rule) && h("a", { href: linkTo({ view: "sources" }) }, "See the sources and losses →"),
  ]);
  return {
    title: name,
    content: () => [
      h("nav.crumbs", { "aria-label": "Trail" }, h("a", { href: linkTo({}) }, "Fleet"), " / "),
      h("h1", name || "unnamed"),
      service && h("p.subtitle", joined([service.runtimes.map(runtimeName).join(", "), counted(service.processes, "process", "processes")], " · ")),
      service && caveatNotes(service),
      inFull.map(card),
      others.length > 0 && h("div.card.alerts", others.map((alert) => alertRow(alert, overview.now_ns))),
      service
        ? [
            measureTiles(service, { pause_max_ns: `Of ${counted(service.pauses.count, "pause")}` }),
            chartGrid(charts, open, service, { owner: "service", onRange: zoomTo }),
            versions.length > 1 && section("Versions", "each against the one that appeared before it", versionsTable(versions)),
            section("Processes", "those with alerts first, then outliers", peersTable(peers.processes, overview.now_ns), pager(peers)),
          ]
        : name !== PIPELINE && nothingHere(overview.last_seen_ns),
    ],
  };
}

function versionsTable(versions) {
  const change = ({ ratios }, key) => key in ratios && h(`span.${ratios[key] >= NOTABLY_WORSE ? "worse" : ""}`, `${amount(ratios[key], "ratio")} the one before`);
  return table(
    [
      { title: "Version", cell: (version) => [h("strong", version.name || "unversioned"), h("small", `since ${moment(version.first_seen_ns)}`)] },
      { title: "Processes", numeric: true, cell: (version) => amount(version.processes, "count") },
      ...measureColumns(change),
    ],
    versions.map(({ figures, ratios }) => ({ ...figures, ratios })),
  );
}

function peersTable(peers, nowNs) {
  const name = (peer) => [
    h("a.name", { href: linkTo({ view: "process", process: peer.id }) }, processName(peer)),
    caveatBadges(peer),
    h("small", joined([peer.version, peer.host, nowNs - peer.last_seen_ns > 120e9 && `last heard ${roughly(nowNs - peer.last_seen_ns)} ago`], " · ")),
  ];
  const marks = (peer) => [ruleBadges(peer.firing), Object.keys(peer.outliers).length > 0 && h("span.badge.caveat", "outlier")];
  const standingOut = ({ outliers }, key) => key in outliers && h("span.worse", `${amount(outliers[key], "ratio")} the median`);
  return table([{ title: "Process", cell: name }, { title: "Alerts", cell: marks }, ...measureColumns(standingOut)], peers);
}
