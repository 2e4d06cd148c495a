// Exports a table.

/** What the page is about, by title. Each row of a CSV ends with it, so that files can be joined and told apart. */
const csvSubject = {};

/** A spreadsheet runs text that begins like a formula. A leading apostrophe keeps it text. */
function csvField(value) {
  if (!isShown(value)) return "";
  if (typeof value === "number") return String(Number.isInteger(value) ? value : Number(value.toPrecision(12)));
  const text = /^([\t\r\n]|\s*[=+\-@])/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

function downloadCsv(name, records) {
  const text = records.map((record) => `${record.map(csvField).join(",")}\r\n`).join("");
  const byteOrderMark = "\ufeff"; // without it, Excel misreads µ
  download(`${name}.csv`, "text/csv", byteOrderMark + text);
}
