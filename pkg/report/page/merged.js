// The parts that only merged reports and comparisons have.

import { element, formatFineTime, formatPercent, formatSize, part, shorten } from "./dom.js";
import { frameItems } from "./exit.js";
import { merelyGrown, workloadLayouts } from "./fleet.js";
import { Listing, amountColumn, countColumn } from "./listing.js";
import { percentColumn, sizeColumn, timeColumn } from "./listing.js";
import { Weight } from "./weight.js";

/** @import { Column, Row } from "./listing.js" */
/** @import { Find, Update } from "./state.js" */

const OPEN_GROUPS = 4;

/** @param {number} percent */
export function formatChange(percent) {
  return `${percent > 0 ? "+" : percent < 0 ? "−" : ""}${Math.abs(percent).toFixed(1)}%`;
}

/** @param {string} title @param {string} key @param {Column["style"]} style @returns {Column} */
function plainColumn(title, key, style = "wide") {
  return { title, key, style };
}

/**
 * A name that, when clicked, is shown in the flame graph.
 * @param {string} title @param {string} key @param {Find} find
 * @param {(name: string) => string} toSearch
 * @returns {Column}
 */
function searchColumn(title, key, find, toSearch = (name) => name.split(/<?…/)[0]) {
  const show = (/** @type {Row} */ row) => {
    if (part("explorer").hidden) return row[key];
    const link = element("button", "", row[key]);
    link.title = shorten(row[key], 1000);
    link.addEventListener("click", () => find({ search: toSearch(row[key]) }));
    return link;
  };
  return { title, key, style: "wide", show };
}

/** @param {Row} rank */
function waitBar({ waitPercent, slow }) {
  const bar = element("span", slow ? "starved" : "compute");
  bar.style.width = `max(3px, ${waitPercent}%)`;
  return element("div", "shares", bar);
}

/** How to word what the report adds up. @param {Row} summary */
function termsOf({ measure, weight }) {
  if (measure?.startsWith("GPU")) {
    const waiting = "Time in which a GPU runs communication kernels.";
    return { subject: "Kernel", busy: "GPUs", waiting };
  }
  if (weight.name === "thread-time") {
    const waiting = "Time in which a rank's own code is in a collective, or waits for its GPU.";
    return { subject: "Function", busy: "Threads", waiting };
  }
  const waiting = "Time in which a rank's own code is not computing.";
  return { subject: "Function", busy: "Cores", waiting };
}

/** @param {Row} summary @param {Find} find */
function rankLayouts(summary, find) {
  const { ranks = [] } = summary;
  const { subject, waiting, busy } = termsOf(summary);
  // Several threads together can spend more than the whole window in one function.
  const isOverWhole = (summary.differences ?? []).some(
    (/** @type {Row} */ row) => Math.max(row.stragglerPercent, row.othersPercent) > 100,
  );
  /** @type {typeof percentColumn} */
  const shareColumn = isOverWhole
    ? (title, key) => amountColumn(title, key, (percent) => (percent / 100).toFixed(2))
    : percentColumn;
  const shares = isOverWhole ? `${busy} in it, on average.` : "Shares of the window.";
  const has = (/** @type {string} */ key) => ranks.some((/** @type {Row} */ row) => key in row);
  const numbers = [["Rank", "rank"], ["GPU", "gpu"]].filter(([, key]) => has(key));
  return [
    {
      id: "ranks",
      title: "Ranks",
      note: `${waiting} All wait for the slowest, so it waits least.`,
      columns: [
        ...numbers.map(([title, key]) => amountColumn(title, key, (value) => `${value ?? ""}`)),
        plainColumn("Pod", "pod"),
        plainColumn("Node", "node"),
        percentColumn("Waits", "waitPercent"),
        { ...plainColumn("", "slow"), show: waitBar },
      ],
    },
    {
      id: "sizes",
      title: "Memory by pod",
      columns: [
        sizeColumn("Memory", "bytes"),
        plainColumn("Pod", "pod"),
        plainColumn("Node", "node"),
      ],
    },
    {
      id: "differences",
      title: "Where the straggler differs",
      note: `${shares} A Python function's includes the native code that it calls.`,
      columns: [
        shareColumn("Straggler", "stragglerPercent"),
        shareColumn("Others", "othersPercent"),
        searchColumn(subject, "name", find),
      ],
    },
  ];
}

/** @param {Row} workload */
function topOfWorkload({ functions: [top] }) {
  return top ? `${formatPercent(top.percent, 100)}  ${top.name}` : "";
}

/** @param {Row} summary @param {Find} find */
function fleetLayouts(summary, find) {
  if (!summary.workloads) return [];
  const toWorkload = (/** @type {string} */ name) => `"[${name}]"`;
  const workload = searchColumn("Workload", "workload", find, toWorkload);
  const { regressions, causes, use } = workloadLayouts(summary, workload);
  const { noun, isBytes } = new Weight(summary.weight);
  const perPod = (/** @type {number | undefined} */ value) => value?.toFixed(2) ?? "";
  const amounts = isBytes
    ? [
        sizeColumn("Memory", "bytes"),
        sizeColumn("Per pod", "bytesPerPod"),
        sizeColumn("Last run", "previousBytesPerPod"),
      ]
    : [
        timeColumn("Time", "seconds"),
        amountColumn(`${termsOf(summary).busy}/pod`, "busyPerPod", perPod),
        amountColumn("Last run", "previousBusyPerPod", perPod),
      ];
  return [
    regressions,
    {
      id: "grown",
      title: "Functions that grew",
      rows: merelyGrown(summary),
      note: `Shares of the workload's ${noun}. Growth that chance can explain is left out.`,
      columns: [
        percentColumn("Before", "previousPercent"),
        percentColumn("Now", "percent"),
        searchColumn("Function", "name", find),
        plainColumn("Workload", "workload"),
      ],
    },
    {
      id: "workloads",
      title: "Workloads",
      columns: [
        searchColumn("Workload", "name", find, toWorkload),
        countColumn("Pods", "pods"),
        ...amounts,
        { ...plainColumn("Top function", "functions"), show: topOfWorkload },
      ],
    },
    causes,
    ...use,
  ];
}

const CAUSE_CHANGES_LAYOUT = {
  id: "causeChanges",
  title: "Causes that changed",
  columns: [
    plainColumn("Cause", "code", "narrow"),
    plainColumn("Change", "change", "narrow"),
    ...[["Before", "beforePercent"], ["After", "afterPercent"]].map(([title, key]) =>
      amountColumn(title, key, (value) => (value === undefined ? "" : formatPercent(value, 100))),
    ),
    plainColumn("Function", "function"),
  ],
};

/** @param {Row} summary @param {Find} find */
function changeLayouts(summary, find) {
  const { isBytes } = new Weight(summary.weight);
  const [format, column] = isBytes ? [formatSize, sizeColumn] : [formatFineTime, timeColumn];
  const keys = isBytes ? ["beforeBytes", "afterBytes"] : ["beforeSeconds", "afterSeconds"];
  const [before, after] = keys.map((key) => format(summary.total?.[key] ?? 0));
  const show = (/** @type {Row} */ { changePercent }) =>
    element("span", changePercent > 0 ? "rose" : "fell", formatChange(changePercent));
  const amounts = [
    { ...percentColumn("Change", "changePercent"), show },
    column("Before", keys[0]),
    column("After", keys[1]),
  ];
  return [
    CAUSE_CHANGES_LAYOUT,
    {
      id: "callers",
      title: "Changes in your own functions",
      note: "Each includes the library code that it calls, but none of your other functions.",
      columns: [
        ...amounts,
        searchColumn("Function", "name", find),
        plainColumn("Mostly in", "callee"),
      ],
    },
    {
      id: "changes",
      title: "Changes",
      note: `In all, ${before} before and ${after} after. Each change is a share of the first.`,
      columns: [
        ...amounts,
        searchColumn(termsOf(summary).subject, "name", find),
        ...(summary.callers?.length ? [plainColumn("Mostly under", "caller")] : []),
      ],
    },
  ];
}

/** @param {Row} member */
function memberState({ leftOut, partial }) {
  return leftOut ? `Left out: ${leftOut}` : partial ? "Partial" : "Whole";
}

const MEMBERS_LAYOUT = {
  id: "members",
  title: "Pods",
  columns: [
    plainColumn("Pod", "pod"),
    plainColumn("Node", "node", "narrow"),
    { ...plainColumn("State", "leftOut"), show: memberState },
    plainColumn("Its own report", "report"),
  ],
};

/** @param {Row} thread */
function showThread({ name, count, main, only, holdsGil, frames }) {
  const kind = count > 1 ? `${count} threads` : main ? "Main thread" : "Thread";
  const title = element("summary", "", `${kind} `, element("b", "", name));
  if (only) title.append(`, only in ${only}`);
  if (holdsGil) title.append(element("mark", "", "holds the GIL"));
  const lines = frameItems(frames);
  const inner =
    lines.find((line) => line.className) ??
    lines.find((_, i) => frames[i].includes("::")) ??
    lines.find((_, i) => frames[i][0] !== "[");
  title.append(element("span", "file", ` ${inner?.textContent ?? ""}`));
  const details = element("details", "", title, element("ol", "", ...lines));
  details.toggleAttribute("open", main || holdsGil);
  return details;
}

/** @param {Row} group @param {number} index */
function showGroup({ title, pods, podCount, inCollective, threads, omittedStacks }, index) {
  const heading = element("summary", "", element("b", "", title));
  if (inCollective) heading.append(" · in a collective");
  const more = podCount > pods.length ? ` and ${podCount - pods.length} more` : "";
  heading.title = shorten(`${pods.join(", ")}${more}`, 2000);
  const group = element("details", "group", heading, ...threads.map(showThread));
  if (omittedStacks) group.append(element("p", "note", `And ${omittedStacks} more stacks.`));
  group.toggleAttribute("open", index < OPEN_GROUPS);
  return group;
}

/** @param {Row} dump */
function showDump({ groups, omittedGroups }) {
  const note = "Ranks whose own code is at the same place are grouped. Frames are innermost first.";
  const section = element("section", "stacks", element("h2", "", "Stacks"));
  section.append(element("p", "note", note));
  section.id = "dump";
  section.append(element("div", "", ...groups.map(showGroup)));
  if (omittedGroups) section.append(element("p", "note", `And ${omittedGroups} more groups.`));
  part("listings").append(section);
}

/**
 * Returns the tables, which follow the state.
 * @param {Row} summary @param {Update} update @param {Find} find
 */
export function showMerged(summary, update, find) {
  document.body.dataset.kind = summary.kind;
  if (summary.dump?.groups.length) showDump(summary.dump);
  /** @type {{id: string, title: string, columns: Column[], rows?: Row[]}[]} */
  const layouts = [
    ...rankLayouts(summary, find),
    ...fleetLayouts(summary, find),
    ...changeLayouts(summary, find),
    MEMBERS_LAYOUT,
  ];
  part("cpu-title").textContent = summary.members ? "All pods" : "Differential flame graph";
  part("cpu-title").hidden = false;
  // A cause's evidence comes before the tables.
  if (summary.kind === "ranks" && summary.causes?.length) part("explorer").after(part("listings"));
  return layouts
    .filter(({ id, rows }) => (rows ?? summary[id])?.length)
    .map((layout) => {
      const listing = new Listing(layout, layout.rows ?? summary[layout.id], update);
      if (layout === MEMBERS_LAYOUT) part("about").parentElement?.before(listing.section);
      else part("listings").append(listing.section);
      return listing;
    });
}
