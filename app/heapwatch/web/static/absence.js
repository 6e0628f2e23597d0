// What a view says when it has nothing to show.
import { h } from "./dom.js";
import { moment } from "./format.js";
import { emptyNote } from "./parts.js";
import { FILTERS, changed, current } from "./route.js";

const WAYS = [
  ["Any JVM", "Start one on a watched host, and it is discovered. For single pauses, give it this flag.", "-Xlog:gc*,gc+age=trace,safepoint:file=gc.log:time,level,tags"],
  ["Log files", "Follow GC logs, JFR recordings, eventlogs and traces as they grow.", "heapwatch up --watch '/var/log/app/*.log'"],
  ["GHC", "Run the program with an eventlog and a census.", "./program +RTS -l -hT"],
  ["BEAM", "Name the file that holds the nodes' cookie.", "HEAPWATCH_BEAM_COOKIE_FILE=~/.erlang.cookie heapwatch up"],
  ["A fleet", "Run an agent on each host, and at least one worker.", "heapwatch agent --kafka HOST:PORT"],
  ["Just looking", "Replay a small fleet, healthy and sick.", "heapwatch up --demo"],
];

export function gettingData() {
  return emptyNote(
    "No data yet. Here is how to get some.",
    h("dl.ways", WAYS.map(([name, how, command]) => h("div", h("dt", name), h("dd", h("p", how), h("code", command))))),
  );
}

/** Says why: no data at all, none that the filters let through, or none in the range. */
export function nothingHere(lastSeenNs) {
  if (lastSeenNs == null) return gettingData();
  const cleared = Object.fromEntries(FILTERS.map((name) => [name, null]));
  return emptyNote(
    "No data in this range",
    h("p", `The latest event is from ${moment(lastSeenNs)}.`),
    h(
      "p.links",
      FILTERS.some((name) => name in current()) && h("a", { href: changed(cleared) }, "Clear the filters"),
      h("a", { href: changed({ from: 0, to: null }) }, "Show all history"),
    ),
  );
}
