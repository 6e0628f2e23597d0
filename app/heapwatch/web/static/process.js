// One process: its findings, and the charts that are their evidence.
import { nothingHere } from "./absence.js";
import { alertAge } from "./alerts.js";
import { processBody, processFacts, processName, verdict } from "./detail.js";
import { h } from "./dom.js";
import { roughly } from "./format.js";
import { ask, current, linkTo, range, zoomTo } from "./route.js";

// Their evidence is in the service's view.
const COMPARISONS = ["ReleaseRegression", "FleetOutlier"];

// Kept through a refresh, so that its findings do not blink.
let review = {};

export async function processView(overviewSoon) {
  const id = current().process || "none";
  const [{ now_ns: nowNs }, detail, { alerts }] = await Promise.all([
    overviewSoon,
    ask(`processes/${encodeURIComponent(id)}`, range()),
    ask("alerts", { process: id }),
  ]);
  const { process } = detail;
  const findings = alerts.flatMap((alert) =>
    alert.findings.filter((finding) => finding.process === process.id).map((finding) => ({ ...finding, alert, state: alert.state })),
  );
  // Old data raises no alert, so the rules are asked what they make of the range. That may take a moment.
  const subject = JSON.stringify([id, range()]);
  if (review.subject !== subject) review = { subject };
  const asked = review;
  const span = range();
  const reviewed = () =>
    ask(`processes/${process.id}/review`, span).then(
      (answer) => Object.assign(asked, answer, { failure: null }),
      (error) => Object.assign(asked, { failure: error.message }),
    );
  return {
    later: findings.length ? null : reviewed,
    title: processName(process),
    content: () => [
      h(
        "nav.crumbs",
        { "aria-label": "Trail" },
        [h("a", { href: linkTo({}) }, "Fleet"), " / "],
        [h("a", { href: linkTo({ view: "service", service: process.service }) }, process.service || "unnamed"), " / "],
      ),
      h("h1", processName(process)),
      h("p.subtitle", processFacts(process), ` · last heard ${roughly(nowNs - process.last_seen_ns)} ago`),
      processBody(detail, findings.length ? findings : (asked.findings ?? []), {
        extras: (finding) => (finding.alert ? alertAge(finding.alert, nowNs) : h("span.muted", "found in this range; no alert names it now")),
        links: (finding) => COMPARISONS.includes(finding.rule) && h("a", { href: linkTo({ view: "service", service: process.service }) }, "Compare it with the others →"),
        afterFindings: [
          !findings.length && detail.charts.length > 0 && verdict(asked),
          !detail.charts.length && nothingHere(process.last_seen_ns),
        ],
        onRange: zoomTo,
      }),
    ],
  };
}
