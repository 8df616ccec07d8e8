/** Writes xlsx like Excel: with shared strings, and without empty cells. */
import { strToU8, zipSync } from "fflate";

const RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const escapeXml = (text) => text.replace(/[<&]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Each value of `sheets` is an array of rows, or raw row XML. */
export function createWorkbook(sheets, extraParts = {}) {
  const strings = [];
  const formatCell = (text, column, row) =>
    text && `<c r="${"ABCDEFG"[column]}${row}" t="s"><v>${strings.push(text) - 1}</v></c>`;
  const formatRow = (cells, index) =>
    `<row r="${index + 1}">${cells.map((text, column) => formatCell(text, column, index + 1)).join("")}</row>`;
  const formatSheets = (format) =>
    Object.keys(sheets)
      .map((name, index) => format(index, name))
      .join("");
  const parts = {};
  Object.values(sheets).forEach((rows, index) => {
    const xml = typeof rows === "string" ? rows : rows.map(formatRow).join("");
    parts[`xl/worksheets/${index}.xml`] = `<worksheet><sheetData>${xml}</sheetData></worksheet>`;
  });
  const items = strings.map((text) => `<si><t>${escapeXml(text)}</t></si>`);
  parts["xl/sharedStrings.xml"] = `<sst>${items.join("")}</sst>`;
  parts["xl/workbook.xml"] =
    `<workbook><sheets>${formatSheets((index, name) => `<sheet name="${name}" r:id="s${index}"/>`)}</sheets></workbook>`;
  parts["xl/_rels/workbook.xml.rels"] = `<Relationships>
    ${formatSheets((index) => `<Relationship Id="s${index}" Type="${RELATION}/worksheet" Target="worksheets/${index}.xml"/>`)}
    <Relationship Id="t" Type="${RELATION}/sharedStrings" Target="/xl/sharedStrings.xml"/>
    <Relationship Id="u" Type="${RELATION}/styles" Target="styles.xml"/>
  </Relationships>`;
  parts["xl/styles.xml"] = "<styleSheet/>";
  const entries = Object.entries({ ...parts, ...extraParts });
  return zipSync(Object.fromEntries(entries.map(([name, xml]) => [name, strToU8(xml)])));
}
