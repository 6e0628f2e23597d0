// The controls above the view. They stay in place while it is drawn again, so typing is never cut short.
import { drawCharts } from "./charts.js";
import { h } from "./dom.js";
import { moment, runtimeName } from "./format.js";
import { FILTERS, changed, current, go, linkTo, range } from "./route.js";

const RANGES = {
  "now-15m": "Last 15 minutes",
  "now-1h": "Last hour",
  "now-6h": "Last 6 hours",
  "now-1d": "Last 24 hours",
  "now-7d": "Last 7 days",
  "now-30d": "Last 30 days",
  0: "All history",
};
const TYPING_PAUSE_MS = 250;

const byId = (id) => document.getElementById(id);
const filter = (name) => document.querySelector(`#filters [name=${name}]`);

export function attachControls() {
  byId("range").onchange = ({ target }) => target.value && go(changed({ from: target.value, to: null }));
  const theme = byId("theme");
  theme.value = document.documentElement.style.colorScheme = localStorage.theme ?? theme.value;
  theme.onchange = () => {
    document.documentElement.style.colorScheme = localStorage.theme = theme.value;
    drawCharts();
  };
  let typing;
  byId("filters").oninput = () => {
    clearTimeout(typing);
    const values = Object.fromEntries(FILTERS.map((name) => [name, filter(name).value.trim() || null]));
    typing = setTimeout(() => go(changed(values), { replace: true }), TYPING_PAUSE_MS);
  };
  addEventListener("popstate", () => clearTimeout(typing));
  addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input") && filter("search").checkVisibility()) {
      event.preventDefault();
      filter("search").focus();
    }
  });
}

/** Makes the controls agree with the URL. */
export function showState(view) {
  const { from, to } = range();
  const isPreset = !to && Object.hasOwn(RANGES, from);
  const presets = Object.entries(RANGES).sort(([a], [b]) => (a === "0") - (b === "0"));
  setChoices(byId("range"), isPreset ? presets : [["", `${timeText(from ?? "the start")} to ${timeText(to ?? "now")}`], ...presets]);
  byId("range").value = isPreset ? from : "";
  byId("home").href = byId("to-fleet").href = linkTo({});
  byId("to-sources").href = linkTo({ view: "sources" });
  byId("to-fleet").ariaCurrent = view === "sources" ? null : "page";
  byId("to-sources").ariaCurrent = view === "sources" ? "page" : null;
  byId("filters").hidden = view === "process";
  filter("search").hidden = view !== "fleet";
  for (const name of FILTERS) {
    const wanted = current()[name] ?? "";
    if (filter(name).value.trim() !== wanted) filter(name).value = wanted;
  }
}

export function showChoices({ runtimes, versions, hosts, last_seen_ns: lastSeenNs }) {
  const chosen = current().runtime ?? "";
  const all = [...new Set(["", ...runtimes, chosen])];
  setChoices(filter("runtime"), all.map((runtime) => [runtime, runtimeName(runtime) || "Any runtime"]));
  if (filter("runtime") !== document.activeElement) filter("runtime").value = chosen;
  setChoices(byId("versions"), versions.map((version) => [version, ""]));
  setChoices(byId("hosts"), hosts.map((host) => [host, ""]));
  byId("filters").classList.toggle("unused", lastSeenNs == null);
}

/** Replacing the options of an open list would close it. */
function setChoices(list, choices) {
  const state = JSON.stringify(choices);
  if (list.choicesShown === state) return;
  list.choicesShown = state;
  list.replaceChildren(...choices.map(([value, text]) => h("option", { value }, text)));
}

function timeText(text) {
  const hasZone = /(Z|[+-]\d\d:?\d\d)$/.test(text);
  const timeNs = /^\d+$/.test(text) ? Number(text) : hasZone ? Date.parse(text) * 1e6 : NaN;
  return timeNs < 1e19 ? moment(timeNs) : text;
}
