// Alerts, as the views list them.
import { h } from "./dom.js";
import { counted, roughly } from "./format.js";
import { caveatBadges } from "./parts.js";
import { linkTo } from "./route.js";

export function alertAge(alert, nowNs) {
  const text = alert.state === "resolved"
    ? `resolved ${roughly(nowNs - alert.resolved_ns)} ago`
    : `${alert.state} for ${roughly(nowNs - alert.since_ns)}`;
  return h("span.muted", text);
}

/** A regression names one process of the new version, but its evidence is the service's. */
export function worstProcess(alert) {
  return alert.rule === "ReleaseRegression" ? null : alert.findings[0].process;
}

/** Straight to the worst process. An alert that is over brings its own range. */
export function alertLink(alert) {
  const process = worstProcess(alert);
  const target = process ? { view: "process", process } : { view: "service", service: alert.service };
  if (alert.state !== "resolved") return linkTo(target);
  const { searchParams: own } = new URL(alert.url, location.href);
  return linkTo({ ...target, from: own.get("from"), to: own.get("to") });
}

export function alertRow(alert, nowNs) {
  return h(
    `a.alert.${alert.state === "firing" ? alert.severity : "resolved"}`,
    { href: alertLink(alert) },
    h("span", h(`span.badge.${alert.state === "firing" ? alert.severity : ""}`, alert.severity)),
    h("span", h("strong", alert.service), h("small", alert.rule)),
    h("span.summary", alert.findings[0].summary, " ", caveatBadges(alert.labels)),
    h("span.when", alertAge(alert, nowNs), alert.processes > 1 && h("small", counted(alert.processes, "process", "processes"))),
  );
}
