// A titled, sortable table of one of the lists in summary.json.

import { element, formatCount, formatFineTime, formatPercent, formatSize } from "./dom.js";

/** @import { State, Update } from "./state.js" */

/** @typedef {Record<string, any>} Row */
/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} key the field to sort by
 * @property {(row: Row) => Node | string} [show]
 * @property {"amount" | "wide" | "narrow"} style
 */

const LISTED_AT_FIRST = 10;

/** @param {string} title @param {string} key @param {(value: number) => string} format
 * @returns {Column} */
export function amountColumn(title, key, format) {
  return { title, key, style: "amount", show: (row) => format(row[key]) };
}

/** @param {string} title @param {string} key */
export function timeColumn(title, key) {
  return amountColumn(title, key, formatFineTime);
}

/** @param {string} title @param {string} key */
export function sizeColumn(title, key) {
  return amountColumn(title, key, (bytes) => (bytes === undefined ? "" : formatSize(bytes)));
}

/** @param {string} title @param {string} key */
export function percentColumn(title, key) {
  return amountColumn(title, key, (value) => formatPercent(value, 100));
}

/** @param {string} title @param {string} key */
export function countColumn(title, key) {
  return amountColumn(title, key, formatCount);
}

export class Listing {
  /**
   * @param {{id: string, title: string, note?: string, columns: Column[], omitted?: number}} layout
   * @param {Row[]} rows @param {Update} update
   */
  constructor({ id, title, note, columns, omitted = 0 }, rows, update) {
    this.id = id;
    this.columns = columns;
    this.rows = rows;
    this.limit = LISTED_AT_FIRST;
    this.order = "";
    /** Those of the other tables. @type {string[]} */
    this.otherOrders = [];
    this.body = element("tbody", "");
    this.headers = columns.map((column) => {
      const header = element("th", column.style, element("button", "", column.title));
      const order = `${id}.${column.key}`;
      header.addEventListener("click", () => {
        const own = this.order === order ? `${order}.reversed` : order;
        update({ order: [...this.otherOrders, own].join(",") });
      });
      return header;
    });
    const extent = omitted ? `the ${rows.length} largest of ${formatCount(rows.length + omitted)}`
      : `all ${rows.length}`;
    this.more = element("button", "more", `Show ${extent}`);
    this.more.addEventListener("click", () => {
      this.limit = rows.length;
      update({});
    });
    const head = element("thead", "", element("tr", "", ...this.headers));
    this.section = element("section", "listing", element("h2", "", title));
    this.section.id = id;
    if (note) this.section.append(element("p", "note", note));
    this.section.append(element("div", "", element("table", "", head, this.body)), this.more);
    if (omitted) {
      const rest = `The smallest ${formatCount(omitted)} are only in the report's other files.`;
      this.section.append(element("p", "note", rest));
    }
  }

  /** Numbers start with the largest, and text with A. @param {State} state */
  show({ order }) {
    const orders = order.split(",").filter(Boolean);
    this.order = orders.find((one) => one.startsWith(`${this.id}.`)) ?? "";
    this.otherOrders = orders.filter((one) => one !== this.order);
    const [, key, reversed] = this.order.split(".");
    const sorted = this.columns.find((column) => column.key === key);
    const rows = [...this.rows];
    const isAmount = sorted?.style === "amount";
    const amount = (/** @type {Row} */ row) => row[key] ?? -1;
    if (sorted)
      rows.sort((a, b) =>
        isAmount ? amount(b) - amount(a) : `${a[key]}`.localeCompare(`${b[key]}`),
      );
    if (sorted && reversed) rows.reverse();
    this.headers.forEach((header, i) => {
      const direction = isAmount === !reversed ? "descending" : "ascending";
      header.ariaSort = this.columns[i] === sorted ? direction : null;
    });
    this.body.replaceChildren(...rows.slice(0, this.limit).map((row) => this.row(row)));
    this.more.hidden = rows.length <= this.limit;
  }

  /** @param {Row} row */
  row(row) {
    const cells = this.columns.map(({ title, key, show, style }) => {
      const content = show ? show(row) : String(row[key] ?? "");
      const cell = element("td", style, content);
      cell.dataset.title = title;
      if (style === "wide" && typeof content === "string") cell.title = content;
      return cell;
    });
    return element("tr", "", ...cells);
  }
}
