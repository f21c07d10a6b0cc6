// The timeline's rows of what the container used, and of how fast its loop went.

import { formatSize } from "./dom.js";
import { themeColour } from "./paint.js";

/** @import { TimelineRow } from "./timeline.js" */

/**
 * @typedef {(number | null)[]} Series
 * @typedef {object} Resources
 * @property {Record<string, number | null>} limits
 * @property {number[]} startSeconds
 * @property {number[]} seconds
 * @property {Record<string, Series>} series
 * @property {{pid: number, name: string, memoryBytes: Series}[]} processes
 * @typedef {{start: string, end: string, stepsPerSecond: number}[]} Pace
 */

const CHART_HEIGHT = 28;

const inCores = (/** @type {number} */ cores) => `${Number(cores.toFixed(2))} cores`;
const inPercent = (/** @type {number} */ percent) => `${Math.round(percent)}%`;
const inBytesPerSecond = (/** @type {number} */ bytes) => `${formatSize(bytes)}/s`;
const inRate = (/** @type {number} */ count) => `${Math.round(count)}/s`;

/**
 * A series whose mean is below `notable` is shown only with all rows.
 * @type {{key: string, label: string, format: (value: number) => string, notable: number,
 *   limit?: string, full?: number}[]}
 */
const RESOURCE_CHARTS = [
  { key: "cpuCores", label: "CPU", format: inCores, notable: 0, limit: "cpuCores" },
  { key: "throttledPercent", label: "Throttled", format: inPercent, notable: 5, full: 100 },
  { key: "runQueueCores", label: "Run queue", format: inCores, notable: 0.5 },
  { key: "cpuPressurePercent", label: "CPU pressure", format: inPercent, notable: 50, full: 100 },
  { key: "memoryBytes", label: "Memory", format: formatSize, notable: 0, limit: "memoryBytes" },
  { key: "memoryPressurePercent", label: "Memory pressure", format: inPercent, notable: 5,
    full: 100 },
  { key: "majorFaultsPerSecond", label: "Major faults", format: inRate, notable: 200 },
  { key: "readBytesPerSecond", label: "Read", format: inBytesPerSecond, notable: 2e7 },
  { key: "writtenBytesPerSecond", label: "Written", format: inBytesPerSecond, notable: 2e7 },
  { key: "ioPressurePercent", label: "I/O pressure", format: inPercent, notable: 10, full: 100 },
];

/**
 * The chart reaches up to the limit, which is a dashed line, or else to the peak.
 * @param {Pick<Resources, "limits" | "startSeconds" | "seconds">} resources
 * @param {Series} series
 * @param {Omit<typeof RESOURCE_CHARTS[0], "key">} chart
 * @returns {TimelineRow}
 */
function resourceRow({ limits, startSeconds, seconds }, series, chart) {
  const { label, format, notable } = chart;
  const limit = (chart.limit && limits[chart.limit]) || 0;
  const known = series.filter((value) => value !== null);
  const peak = Math.max(0, ...known);
  const most = Math.max(peak, limit, chart.full ?? 0) || 1;
  return {
    label,
    detail: limit ? `limit ${format(limit)}` : `peak ${format(peak)}`,
    height: CHART_HEIGHT,
    isMinor: known.reduce((sum, value) => sum + value, 0) < notable * known.length,
    draw({ context, xAt }, top, height) {
      context.fillStyle = themeColour("range");
      series.forEach((value, i) => {
        const [left, right] = [xAt(startSeconds[i]), xAt(startSeconds[i] + seconds[i])];
        const tall = (height * (value ?? 0)) / most;
        context.fillRect(left, top + height - tall, Math.max(right - left, 1), tall);
      });
      context.fillStyle = themeColour("error");
      for (let x = 0; limit && x < context.canvas.clientWidth; x += 8)
        context.fillRect(x, Math.round(top + height * (1 - limit / most)), 5, 1);
    },
    read(time) {
      const at = startSeconds.findIndex((start, i) => start <= time && time <= start + seconds[i]);
      const value = series[at] ?? null;
      if (value === null) return "not read";
      return limit ? `${format(value)} of ${format(limit)}` : format(value);
    },
  };
}

/** @param {Pace | undefined} pace @param {string | null} windowStart */
export function paceRows(pace, windowStart) {
  if (!pace || !windowStart) return [];
  const since = (/** @type {string} */ time) => (Date.parse(time) - Date.parse(windowStart)) / 1000;
  const shown = pace.filter(({ end }) => since(end) > 0);
  const startSeconds = shown.map(({ start }) => Math.max(since(start), 0));
  const seconds = shown.map(({ end }, i) => since(end) - startSeconds[i]);
  const format = (/** @type {number} */ steps) => `${Number(steps.toPrecision(3))}/s`;
  const steps = shown.map(({ stepsPerSecond }) => stepsPerSecond);
  const chart = { label: "Steps", format, notable: 0 };
  return [resourceRow({ limits: {}, startSeconds, seconds }, steps, chart)];
}

/** @param {Resources | null | undefined} resources */
export function resourceRows(resources) {
  if (!resources) return [];
  const rows = RESOURCE_CHARTS.filter(({ key }) => resources.series[key]?.some(Boolean)).map(
    (chart) => resourceRow(resources, resources.series[chart.key], chart),
  );
  const processes = resources.processes.length > 1 ? resources.processes : [];
  for (const { pid, name, memoryBytes } of processes) {
    const chart = { label: `Memory of ${pid} ${name}`, format: formatSize, notable: Infinity };
    rows.push(resourceRow(resources, memoryBytes, chart));
  }
  return rows;
}
