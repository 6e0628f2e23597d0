// Shows the view that the URL names, and keeps it fresh.
import { drawCharts } from "./charts.js";
import { attachControls, showChoices, showState } from "./controls.js";
import { h, present } from "./dom.js";
import { fleetView } from "./fleet.js";
import { moment } from "./format.js";
import { emptyNote } from "./parts.js";
import { processView } from "./process.js";
import { ask, current, go, range } from "./route.js";
import { serviceView } from "./service.js";
import { sourcesView } from "./sources.js";

const VIEWS = { fleet: fleetView, service: serviceView, process: processView, sources: sourcesView };
const REFRESH_MS = 5000;
// A view that is slow to make is asked for less often, so that open pages cannot fill the server's time.
const REST_FACTOR = 20;

const main = document.getElementById("view");
const status = document.getElementById("status");
let turn = 0;
let timer;
let plotly;
let shown = { search: null };

function loadPlotly() {
  plotly ??= new Promise((resolve, reject) => {
    const onerror = () => {
      plotly = null;
      reject(new Error("the charts' script did not load"));
    };
    document.head.append(Object.assign(h("script", { src: "plotly/plotly.min.js" }), { onload: resolve, onerror }));
  });
  return plotly;
}

async function show() {
  clearTimeout(timer);
  const own = ++turn;
  const name = Object.hasOwn(VIEWS, current().view) ? current().view : "fleet";
  const isNew = location.search !== shown.search;
  const started = performance.now();
  let restMs = REFRESH_MS;
  if (isNew) {
    main.ariaBusy = "true";
    performance.clearMarks();
    showState(name);
  }
  try {
    const overviewSoon = ask("overview", range());
    const viewSoon = VIEWS[name](overviewSoon);
    // It loads while the server works. A failure is met again when the charts are drawn.
    if (name === "service" || name === "process") loadPlotly().catch(() => {});
    const [view, overview] = await Promise.all([viewSoon, overviewSoon]);
    if (own !== turn) return;
    restMs = Math.min(Math.max(restMs, REST_FACTOR * (performance.now() - started) * !isNew), 60e3);
    showChoices(overview);
    showNotices(overview);
    await paint(view, overview.now_ns, isNew);
    // Asked for only now, so that it does not slow the charts.
    if (own === turn && (await view.later?.()) && own === turn) await paint(view, overview.now_ns, false);
  } catch (error) {
    if (own !== turn) return;
    showFailure(error, isNew);
  }
  if (own !== turn) return;
  main.ariaBusy = "false";
  if (isNew) performance.mark("view drawn");
  timer = setTimeout(() => document.hidden || show(), restMs);
}

async function paint(view, nowNs, isNew) {
  // Drawing again would take away what someone is about to copy.
  if (!isNew && !getSelection().isCollapsed) {
    status.textContent = "Paused while text is selected";
    return;
  }
  replaceView(view);
  shown.timeNs = nowNs;
  const isFixed = range().to && !range().to.startsWith("now");
  status.textContent = isFixed ? "Fixed range" : `Live · ${new Date(nowNs / 1e6).toLocaleTimeString("en-GB")}`;
  if (main.querySelector(".plot")) await loadPlotly();
  await drawCharts(() => isNew && performance.mark("screen drawn"));
}

function replaceView({ title, content }) {
  const focused = main.contains(document.activeElement) && document.activeElement;
  const twins = () => [...main.querySelectorAll("a, summary")].filter((link) => link.href === focused.href);
  const twinAt = focused ? twins().indexOf(focused) : -1;
  const scrolled = [...main.querySelectorAll(".scrolls")].map((box) => box.scrollLeft);
  const wasOpen = main.querySelector("details[open]");
  const top = scrollY;
  main.replaceChildren(...present(content()));
  document.title = `${title} · heapwatch`;
  if (title === shown.title) {
    main.querySelectorAll(".scrolls").forEach((box, at) => (box.scrollLeft = scrolled[at] ?? 0));
    if (wasOpen) main.querySelector("details")?.toggleAttribute("open");
    if (focused) (twins()[twinAt] ?? document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
    scrollTo(0, top);
  } else if (shown.title) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shown = { search: location.search, title };
}

function showNotices({ demo, failing }) {
  setNotices(
    demo && h("p.notice", h("strong", "Demo. "), "Recordings of real JVM, GHC and BEAM programs, replayed under made-up names. Android data is generated."),
    failing.length > 0 && h("p.notice.critical", h("strong", "Figures may be out of date. "), `These tasks of the server are failing: ${failing.join(", ")}. Its log says why.`),
  );
}

/** A screen reader speaks at every change here. */
function setNotices(...notices) {
  const box = document.getElementById("notices");
  const wanted = present(notices);
  if (box.textContent !== wanted.map((notice) => notice.textContent).join("")) box.replaceChildren(...wanted);
}

function showFailure(error, isNew) {
  status.textContent = "Not live";
  if (isNew || error.isRefusal) {
    const note = emptyNote("This view cannot be shown", h("p", error.message), h("p.links", h("a", { href: "?" }, "Go to the fleet")));
    replaceView({ title: "Error", content: () => [note] });
  } else {
    const age = shown.timeNs ? ` What you see is from ${moment(shown.timeNs)}.` : "";
    setNotices(h("p.notice.critical", h("strong", "The server does not answer. "), `${error.message}.${age}`));
  }
}

addEventListener("click", (event) => {
  const address = event.target.closest("a")?.getAttribute("href");
  if (address?.startsWith("?") && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    go(address);
  }
});
addEventListener("popstate", () => location.search !== shown.search || main.ariaBusy === "true" ? show() : null);
document.addEventListener("visibilitychange", () => document.hidden || show());
attachControls();
await show();
// The next click most likely leads to charts.
setTimeout(() => loadPlotly().catch(() => {}), 300);
