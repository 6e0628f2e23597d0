// The fleet: what is firing, and every service, the worst first.
import { nothingHere } from "./absence.js";
import { alertRow } from "./alerts.js";
import { h, joined } from "./dom.js";
import { UNKNOWN, counted, roughly, runtimeName } from "./format.js";
import { caveatBadges, measureColumns, ruleBadges, section, table } from "./parts.js";
import { ask, changed, current, filters, linkTo, pager, paging, range } from "./route.js";

const ALERTS_AT_FIRST = 8;
const SILENT_NS = 120e9;

export async function fleetView(overviewSoon) {
  const [overview, page, { alerts }] = await Promise.all([
    overviewSoon,
    ask("services", { ...range(), ...filters(), ...paging() }),
    ask("alerts"),
  ]);
  const isFiltered = Object.values(filters()).some(Boolean);
  const names = new Set(page.services.map((service) => service.name));
  const relevant = alerts.filter((alert) => !isFiltered || names.has(alert.service));
  return {
    title: "Fleet",
    content: () => [
      (page.total > 0 || relevant.length > 0) && alertList(relevant, overview.now_ns),
      page.total
        ? section("Services", `${page.total}, the worst first`, servicesTable(page.services, overview.now_ns), pager(page))
        : nothingHere(overview.last_seen_ns),
    ],
  };
}

function alertList(alerts, nowNs) {
  const firing = alerts.filter((alert) => alert.state === "firing" && alert.severity !== "info");
  const services = new Set(firing.map((alert) => alert.service)).size;
  const shown = current().alerts === "all" ? alerts : firing.slice(0, ALERTS_AT_FIRST);
  const hidden = alerts.slice(shown.length);
  const kinds = new Set(hidden.map(({ state, severity }) => (state === "firing" ? severity : state)));
  return h(
    "section",
    h("h1", firing.length ? `${counted(firing.length, "alert")} firing in ${counted(services, "service")}` : "Nothing is firing at warning or above"),
    shown.length > 0 && h("div.card.alerts", shown.map((alert) => alertRow(alert, nowNs))),
    hidden.length > 0 && h("p.links", h("a", { href: changed({ alerts: "all" }) }, `Show ${hidden.length} more (${[...kinds].join(", ")})`)),
  );
}

function servicesTable(services, nowNs) {
  const { runtime, version, host } = filters();
  const name = (service) => [
    h("a.name", { href: linkTo({ view: "service", service: service.name, runtime, version, host }) }, service.name || "unnamed"),
    caveatBadges(service),
    h("small", joined([service.runtimes.map(runtimeName).join(", "), counted(service.processes, "process", "processes"), versionsText(service.versions)], " · ")),
  ];
  const health = (service) => {
    if (service.severity) return ruleBadges(service.firing);
    const silentNs = nowNs - service.last_seen_ns;
    return h("span.muted", silentNs > SILENT_NS ? `last heard ${roughly(silentNs)} ago` : "none");
  };
  const [p99, longest, stopped, allocation, floor] = measureColumns();
  const trend = (key, isJoined) => ({ title: "Trend", cell: (service) => sparkline(service[key], isJoined) });
  return table(
    [
      { title: "Service", cell: name },
      { title: "Alerts", cell: health },
      ...[p99, longest, trend("pause_trend_ns", true), stopped, allocation],
      floor,
      // Neighbouring floors may be those of different processes.
      trend("floor_trend_bytes", false),
    ],
    services,
  );
}

function versionsText(versions) {
  const named = versions.filter(Boolean);
  return named.length > 2 ? `${named.length} versions` : named.join(", ");
}

/** From zero, so that a level line looks level. Points stand alone where data is scarce. */
function sparkline(values, isJoined) {
  const highest = Math.max(...values);
  if (!highest) return h("span.muted", UNKNOWN);
  let before = -Infinity;
  const steps = values.map((value, at) => {
    if (value == null) return "";
    const point = `${2 + (86 * at) / (values.length - 1)} ${24 - (21 * value) / highest}`;
    const step = !isJoined || at - before > values.length / 4 ? `M${point}h0` : `L${point}`;
    before = at;
    return step;
  });
  return h(`svg.sparkline.${isJoined ? "" : "dots"}`, { viewBox: "0 0 90 26", "aria-hidden": "true" }, h("path", { d: steps.join("") }));
}
