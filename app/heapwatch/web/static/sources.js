// What is followed, how far behind it is, and what was skipped.
import { gettingData } from "./absence.js";
import { lossesTable, sourcesTable } from "./detail.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { section } from "./parts.js";
import { ask, filters, linkTo, pager, paging, range } from "./route.js";

export async function sourcesView(overviewSoon) {
  const [overview, page] = await Promise.all([overviewSoon, ask("sources", { ...range(), ...filters(), search: null, ...paging() })]);
  const owner = (detail) => ({
    title: "Process",
    cell: (row) =>
      row.process
        ? [h("a.name", { href: linkTo({ view: "process", process: row.process }) }, row.service || "unnamed"), h("small", detail(row))]
        : h("strong", "heapwatch itself"),
  });
  const others = (loss) => loss.processes > 1 && `and ${counted(loss.processes - 1, "other")}`;
  return {
    title: "Sources",
    content: () => [
      h("h1", "Sources"),
      overview.last_seen_ns == null && gettingData(),
      page.losses.length > 0
        ? section("Skipped or lost", null, lossesTable(page.losses, [owner(others)]))
        : page.total > 0 && h("p.calm", "Nothing was skipped or lost in this range."),
      page.total > 0
        ? section("Followed", `${page.total}, the troubled first`, sourcesTable(page.sources, [owner((source) => source.host)]), pager(page))
        : overview.last_seen_ns != null && h("p.muted", "No source sent a heartbeat in this range."),
    ],
  };
}
