import { formatBpeCodes } from "../../datasets/formats/bpe-codes.js";
import { loadModel } from "../../inference/load-model.js";
import { InputError } from "../../common/errors.js";
import { printStderr, printStdout } from "../output/print.js";

export async function run(directory: string): Promise<void> {
  const { coding } = (await loadModel(directory, { onNotice: printStderr })).config;
  if (coding.kind !== "subword" || !coding.merges) {
    throw new InputError(
      "This model has a word-level vocabulary. For BPE codes, train with --set merges=N and any method but setnet-plus.",
    );
  }
  printStdout(formatBpeCodes(coding.merges));
}
