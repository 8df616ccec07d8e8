import { expect, test } from "vitest";
import { loadSweepFromSource } from "../../experiments/sweep-file/load-sweep.js";
import { readCustomData } from "../../datasets/custom/read-files.js";
import { readTextPairs } from "../../datasets/formats/pair-file.js";
import { readUnlabeledCorpus } from "../../datasets/formats/unlabeled-file.js";
import { sweepSchema } from "../../protocol/api/sweep.js";
import { createTemporaryFile } from "../helpers/temporary-files.js";
import { createWorkbook } from "./formats/xlsx-fixture.js";

test("subword-nmt codes are split only at U+0020", async () => {
  const codes = createTemporaryFile(
    "codes.txt",
    "#version: 0.2\r\n\u00a0 a\nb\u3000c \u00a0</w>\n\n",
  );
  const sweep = await loadSweepFromSource("mspars-small", { codes });
  expect(sweepSchema.parse(sweep).codes).toEqual([
    ["\u00a0", "a"],
    ["b\u3000c", "\u00a0 "],
  ]);
});

test.each([
  ["sep=;\nbig, old lakes;f(a,b)\n", "big, old lakes"],
  ['\uFEFF"sep=,"\r\nbig; old lakes,"f(a,b)"\r\n', "big; old lakes"],
  ["SEP=~;;\nbig lakes~f(a,b)\n", "big lakes"],
  ["sep=\t\nbig, old lakes\tf(a,b)", "big, old lakes"],
])("a sep= line sets the separator of a file without a header: %j", async (text, utterance) => {
  const { pairs, rowErrors } = await readTextPairs(createTemporaryFile("pairs.csv", text));
  expect(rowErrors).toEqual([]);
  expect(pairs).toEqual([{ line: 2, text: { utterance, form: "f(a,b)" } }]);
});

test.each(["", "utterance\n"])("a sep= line above one column is not data: %j", async (header) => {
  const { counts } = await readUnlabeledCorpus(
    createTemporaryFile("log.csv", `sep=;\n${header}a, b\nc, d\n`),
  );
  expect([...counts.keys()]).toEqual(["a, b", "c, d"]);
});

test("a sep= line above entities is not an entity", async () => {
  const entities = createTemporaryFile("entities.csv", "sep=;\nParis, Texas\nOslo\n");
  const { data } = await readCustomData({ train: [{ utterance: "go", form: "f(x)" }], entities });
  expect(data.entities.map(({ name }) => name)).toEqual(["Paris, Texas", "Oslo"]);
});

test.each([
  [14, "45352", "2024-03-01"],
  [20, "0.604166666666667", "14:30"],
  [164, "45352.6043402778", "2024-03-01 14:30:15"],
  [165, "45352", "45352"],
  [14, "1e300", "1e300"],
  [0, "45352", "45352"],
])(
  "a workbook's cell with format %i and value %s is read as %s",
  async (formatId, value, expected) => {
    const styles = `<styleSheet>
    <numFmts>
      <numFmt numFmtId="164" formatCode="dd/mm/yyyy hh:mm:ss"/>
      <numFmt numFmtId="165" formatCode="[Red]0 &quot;days&quot;"/>
    </numFmts>
    <cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>
    <cellXfs><xf numFmtId="0"/><xf numFmtId="${formatId}"/></cellXfs>
  </styleSheet>`;
    const sheet = `<row><c t="inlineStr" s="1"><is><t>launch</t></is></c><c><v>7</v></c><c s="1"><v>${value}</v></c></row>`;
    const entities = createTemporaryFile(
      "entities.xlsx",
      createWorkbook({ A: sheet }, { "xl/styles.xml": styles }),
    );
    const { data } = await readCustomData({ train: [{ utterance: "go", form: "f(x)" }], entities });
    expect(data.entities).toEqual([{ name: "launch", type: "7", value: expected }]);
  },
);
