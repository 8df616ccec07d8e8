import { expect, test } from "vitest";
import { buildSweep as loadSweep } from "../../../experiments/sweep-file/load-sweep.js";
import { createTemporaryFile } from "../../helpers/temporary-files.js";
import { startTestCoordinator, createSweep } from "../../helpers/local-cluster.js";

test("sweep names that Windows reserves are refused, and similar ones are accepted", async () => {
  const coordinator = await startTestCoordinator();
  for (const name of ["con", "AUX", "nul.txt", "prn", "com1", "Lpt9.a.b"])
    await expect(coordinator.submitSweep(createSweep({ name }))).rejects.toThrow(
      `"${name}" is a device`,
    );
  for (const name of ["console", "aux-1", "my.nul"])
    expect(await coordinator.submitSweep(createSweep({ name }))).toMatchObject({ name });
});

test("a training file with a reserved name gives its sweep another default name", async () => {
  const pairs = [..."abcdefghij"].map((word) => `show ${word}\t( f ${word} )\n`).join("");
  const sweep = await loadSweep({}, { train: createTemporaryFile("aux.tsv", pairs) }, {});
  expect(sweep.name).toBe("own-aux");
});
