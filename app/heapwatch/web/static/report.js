// The HTML report of `heapwatch analyze`: the page's process view, once for each run.
import { drawCharts } from "./charts.js";
import { processBody, processFacts, verdict } from "./detail.js";
import { h, present } from "./dom.js";
import { amount } from "./format.js";
import { caveatBadges, measureColumns, ruleBadges, section, table } from "./parts.js";

function runName(process) {
  return h("a.name", { href: `#run-${process.id}` }, process.service);
}

function overviewTable(runs) {
  const findings = (run) => ruleBadges(Object.fromEntries(run.findings.map(({ rule, severity }) => [rule, severity])));
  return table(
    [
      { title: "Run", cell: (run) => [runName(run), caveatBadges(run), h("small", processFacts(run))] },
      { title: "Findings", cell: findings },
      ...measureColumns(),
    ],
    runs,
  );
}

function baselineSection(run) {
  const { ratios = {} } = run.baseline;
  const change = (row, key) => row === run && key in ratios && `${amount(ratios[key], "ratio")} the baseline`;
  const name = (row) => [h("strong", row === run ? "This run" : "Baseline"), caveatBadges(row), h("small", row.service)];
  return section("Against the baseline", null, table([{ title: "Run", cell: name }, ...measureColumns(change)], [run, run.baseline]));
}

function runSection(run, detail) {
  const afterFindings = [verdict(run), run.baseline && baselineSection(run)];
  return h(
    "section.run",
    { id: `run-${run.id}` },
    h("h1", run.service),
    h("p.subtitle", processFacts(run)),
    processBody({ ...detail, process: run }, run.findings, { afterFindings }),
  );
}

async function showReport() {
  const { processes: runs, details } = JSON.parse(document.getElementById("report").textContent);
  const view = document.getElementById("view");
  const detailed = runs.filter((run) => run.id in details);
  view.replaceChildren(
    ...present([
      !runs.length && h("h1", "The input holds no events"),
      runs.length > 1 && section("Runs", detailed.length < runs.length && `charts follow for the worst ${detailed.length}`, overviewTable(runs)),
      detailed.map((run) => runSection(run, details[run.id])),
    ]),
  );
  await drawCharts();
  view.ariaBusy = "false";
}

showReport();
