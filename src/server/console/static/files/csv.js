// CSV that a spreadsheet opens as it was written.

/** Without it, Excel takes the file for the system's old character set. */
export const BYTE_ORDER_MARK = "\ufeff";
/** Where a spreadsheet would start a formula. In many countries it starts a new cell at each semicolon. */
const FORMULA_START = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;

/** @param {(string | number)[][]} rows */
export function csvLines(rows) {
  return rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");
}

/**
 * An apostrophe keeps text from being run as a formula.
 * @param {string | number} value
 */
function cell(value) {
  if (typeof value === "number") return String(value);
  const text = value.replace(FORMULA_START, "$1'");
  return /[",;\r\n\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
