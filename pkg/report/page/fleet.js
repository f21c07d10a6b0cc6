// The tables of a fleet's report that tell of its workloads' regressions, causes and resources.

import { element, formatPercent, formatSize } from "./dom.js";
import { amountColumn } from "./listing.js";

/** @import { Column, Row } from "./listing.js" */

/** From here on, a share of a limit is worth a look. */
const NEAR_LIMIT_PERCENT = 90;
const MUCH_THROTTLED_PERCENT = 10;

/** @param {number} cores */
function formatCores(cores) {
  return cores.toFixed(cores > 0 && cores < 0.1 ? 3 : 2);
}

/** @param {string} title @param {string} key @param {(row: Row) => Node | string} show
 * @param {Column["style"]} style @returns {Column} */
function shownColumn(title, key, show, style = "amount") {
  return { title, key, style, show };
}

/** @param {string} title @param {string} key @param {number} alarming */
function useShareColumn(title, key, alarming = Infinity) {
  return shownColumn(title, key, (row) =>
    row[key] === undefined
      ? ""
      : element("span", row[key] >= alarming ? "rose" : "", `${Math.round(row[key])}%`),
  );
}

/** @param {Row} summary @param {Column} name of the workload */
function useLayouts({ workloads }, name) {
  /** @param {string} resource @param {(value: number) => string} format */
  const layout = (resource, format) => ({
    id: `${resource}Use`,
    rows: workloads.flatMap((/** @type {Row} */ { name: workload, use }) =>
      use?.[resource] ? [{ workload, ...use[resource] }] : [],
    ),
    columns: [
      name,
      amountColumn("Per pod", "perPod", format),
      amountColumn("Peak", "peak", format),
      amountColumn("Request", "request", (value) => (value ? format(value) : "–")),
      useShareColumn("Of request", "requestPercent"),
      amountColumn("Limit", "limit", (value) => (value ? format(value) : "–")),
      useShareColumn("Of limit", "limitPercent", NEAR_LIMIT_PERCENT),
    ],
  });
  const cpu = layout("cpu", formatCores); // a resource, not a profiler
  const memory = layout("memory", formatSize); // a resource, not a profiler
  cpu.columns.push(useShareColumn("Throttled", "throttledPercent", MUCH_THROTTLED_PERCENT));
  const scope = (/** @type {Row} */ row) => (row.scope === "processes" ? "Processes" : "Container");
  memory.columns.push(shownColumn("Measured", "scope", scope));
  const shares = "The share of the request is all pods', and that of the limit the highest pod's.";
  return [
    { ...cpu, title: "CPU against requests and limits", note: `In cores. ${shares}` },
    { ...memory, title: "Memory against requests and limits", note: shares },
  ];
}

/** @param {Row} cause */
function explainCause({ function: name, file = "", line, pod, message, remedy }) {
  const where = [file.split("/").at(-1), line].filter(Boolean).join(":");
  if (!message) return name ? `${name}${where && ` (${where})`}` : "";
  return element("div", "prose", `In ${pod}: ${message} `, element("span", "file", remedy ?? ""));
}

/** @param {Row} regression */
function explainRegression({ name, previousImage, image, continues }) {
  const text = element("div", "prose", element("b", "", name));
  if (continues) text.append(", as in the last run");
  if (image) text.append(element("br", ""), `New image: ${previousImage} → ${image}`);
  return text;
}

/** @param {Row} row @param {string} key */
function formatRegressed(row, key) {
  if (row.of === "function") return formatPercent(row[key], 100);
  return row.of === "cpuCores" ? `${formatCores(row[key])} cores` : formatSize(row[key]);
}

/** @param {Row} summary @param {Column} name of the workload */
export function workloadLayouts(summary, name) {
  const narrowName = { ...name, style: /** @type {const} */ ("narrow") };
  const regressions = {
    id: "regressions",
    title: "Regressions",
    note: "Usual is the median of the earlier runs. A function has its share of the workload.",
    columns: [
      narrowName,
      shownColumn("Usual", "usual", (row) => formatRegressed(row, "usual")),
      shownColumn("Now", "now", (row) => element("span", "rose", formatRegressed(row, "now"))),
      amountColumn("Earlier runs", "earlierRuns", String),
      shownColumn("What", "name", explainRegression, "wide"),
    ],
  };
  const causes = {
    id: "workloadCauses",
    title: "Causes",
    rows: summary.workloads.flatMap((/** @type {Row} */ { name: workload, pods, causes: own }) =>
      (own ?? []).map((/** @type {Row} */ cause) => ({ ...cause, workload, all: pods })),
    ),
    columns: [
      narrowName,
      shownColumn("Cause", "code", (row) => row.code, "narrow"),
      shownColumn("Pods", "pods", (row) => `${row.pods} of ${row.all}`),
      useShareColumn("Share", "percent"),
      shownColumn("Evidence", "message", explainCause, "wide"),
    ],
  };
  return { regressions, causes, use: useLayouts(summary, name) };
}

/** What grew and is no regression. @param {Row} summary */
export function merelyGrown({ grown = [], regressions = [] }) {
  const keyOf = (/** @type {Row} */ { workload, name }) => `${workload}\n${name}`;
  const regressed = new Set(regressions.map(keyOf));
  return grown.filter((/** @type {Row} */ row) => !regressed.has(keyOf(row)));
}
