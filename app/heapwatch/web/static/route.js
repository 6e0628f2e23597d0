// The URL holds all of the page's state, and the API is its only source of data.
import { h } from "./dom.js";
import { amount } from "./format.js";

export const DEFAULT_FROM = "now-1h";
export const FILTERS = ["search", "runtime", "version", "host"];
export const PAGE_SIZE = 50;

export function current() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

function queryText(values) {
  return `?${new URLSearchParams(Object.entries(values).filter(([, value]) => value != null))}`;
}

/** The address of another view, over the same range. */
export function linkTo(values) {
  const { from, to } = current();
  return queryText({ ...values, from, to, ...values });
}

/** The address of this view with some values changed. Null removes one. */
export function changed(values) {
  return queryText({ ...current(), offset: null, ...values });
}

export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("popstate"));
}

export function zoomTo(from, to) {
  go(changed({ from: from.toISOString(), to: to.toISOString() }));
}

export function range() {
  const { from, to } = current();
  return { from: from ?? (to ? null : DEFAULT_FROM), to };
}

export function filters() {
  const state = current();
  return Object.fromEntries(FILTERS.map((name) => [name, state[name]]));
}

export async function ask(path, values = {}) {
  const response = await fetch(`${location.origin}${location.pathname}api/v1/${path}${queryText(values)}`, {
    signal: AbortSignal.timeout(60e3),
  });
  if (response.ok) return response.json();
  const isOurs = response.headers.get("content-type") === "application/json";
  const reason = isOurs ? (await response.json()).detail : `the server answered ${response.status}`;
  throw Object.assign(new Error(reason), { isRefusal: response.status < 500 });
}

export function paging() {
  return { limit: PAGE_SIZE, offset: current().offset };
}

export function pager({ total, next_offset: next }) {
  const offset = Number(current().offset ?? 0);
  if (!offset && next == null) return null;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    offset > 0 && h("a", { href: changed({ offset: Math.max(offset - PAGE_SIZE, 0) }) }, "← Previous"),
    h("span.muted", `${amount(Math.min(offset + 1, total), "count")}–${amount(next ?? total, "count")} of ${amount(total, "count")}`),
    next != null && h("a", { href: changed({ offset: next }) }, "Next →"),
  );
}
