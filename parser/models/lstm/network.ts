/** The LSTM forward pass. Without input feeding, attention and the output head batch all steps. */
import { sliceRows, type Tensor, view } from "../../../kernels/tensor.js";
import {
  type IdSequences,
  type LogitsFn,
  type OutputHeadSpec,
  type QueryGroups,
  type StepDecoderFactory,
  type TeacherForcingInputs,
  Network,
} from "../network.js";
import { createLookupRows, packSequences } from "../sparse-rows.js";

interface EncoderOutput {
  /** [positions, hidden] */
  memory: Tensor;
  memoryOffsets: Int32Array;
  /** The final states of both directions. [sequences, hidden] */
  finalState: Tensor;
}

/** states: [rows, hidden]; returns [rows, vocabulary] */
type OutputHeadFn = (states: Tensor, groups: QueryGroups, encoding: EncoderOutput) => Tensor;

export class LstmNetwork extends Network {
  createDecoder(): StepDecoderFactory {
    const { engine } = this.tape;
    const table = this.getEmbeddingTable("target");
    const projected = this.projectInput("parser.trunk", table);
    const recurrent = this.prepackWeight(this.getWeight("parser.trunk.recurrent"));
    const computeLogits = this.createOutputHead({ name: "parser" }, table, (weight) =>
      this.prepackWeight(weight),
    );
    return (sources, capacity) => {
      const encoding = this.encode(sources);
      // Double buffers, so that the arena can be rewound between steps.
      const allocateBuffer = (): Tensor => engine.allocateScratch(capacity.rows, recurrent.cols);
      const hiddens = [allocateBuffer(), allocateBuffer()];
      const cells = [allocateBuffer(), allocateBuffer()];
      let hidden = encoding.finalState;
      let cell = encoding.finalState;
      return (beams, groups) => {
        const args = { projected, recurrent, beams, hidden, cell };
        hidden = sliceRows(hiddens.reverse()[0], 0, beams.rows);
        cell = sliceRows(cells.reverse()[0], 0, beams.rows);
        engine.lstmStep(args, hidden, cell);
        return computeLogits(hidden, groups, encoding);
      };
    };
  }

  protected forwardTeacherForced(batch: TeacherForcingInputs): LogitsFn {
    const { sources, inputs, groups, decoder, table } = batch;
    const encoding = this.encode(sources);
    const { uniqueIds, tokens, offsets } = packSequences(inputs);
    const rows = this.tape.gather(table, createLookupRows(uniqueIds));
    const embedded = this.applyDropout(rows, this.dropoutConfig?.target);
    const states = this.tape.lstm({
      projected: this.projectInput(`${decoder}.trunk`, embedded),
      tokens,
      offsets,
      recurrent: this.getWeight(`${decoder}.trunk.recurrent`),
      initial: encoding.finalState,
    });
    return (head) => this.createOutputHead(head, table)(states, groups, encoding);
  }

  private encode(sources: IdSequences): EncoderOutput {
    const { uniqueIds, tokens, offsets } = packSequences(sources);
    const embedded = this.applyDropout(this.embedSource(uniqueIds), this.dropoutConfig?.source);
    const memory = this.tape.lstm({
      projected: this.projectInput("encoder", embedded),
      tokens,
      offsets,
      recurrent: this.getWeight("encoder.recurrent"),
    });
    // One row per direction: the forward pass ends at the last word, the backward at the first.
    const directions = view(memory, 0, 2 * memory.rows, memory.cols / 2);
    const ends = sources.flatMap((_, i) => [2 * (offsets[i + 1] - 1), 2 * offsets[i] + 1]);
    const finalStates = this.tape.gather(directions, createLookupRows(ends));
    const finalState = view(finalStates, 0, sources.length, memory.cols);
    return { memory, memoryOffsets: offsets, finalState };
  }

  /** An LSTM's input projection. [rows, 4 * hidden] */
  private projectInput(lstm: string, input: Tensor): Tensor {
    const terms = [{ input, weight: this.getWeight(`${lstm}.input`) }];
    return this.tape.linear({ terms, bias: this.getWeight(`${lstm}.bias`) });
  }

  private createOutputHead(
    head: OutputHeadSpec,
    table: Tensor,
    prepack = (weight: Tensor): Tensor => weight,
  ): OutputHeadFn {
    const weight = (name: string): Tensor => this.getWeight(`${head.name}.readout.${name}`);
    const [stateWeight, contextWeight, output] = [weight("state"), weight("context"), table].map(
      prepack,
    );
    const [bias, outputBias] = [weight("bias"), weight("outputBias")];
    return (states, { queryOffsets, sequences }, { memory, memoryOffsets }) => {
      const context = this.crossAttention({
        queries: states,
        queryOffsets,
        sequences,
        keys: memory,
        values: memory,
        memoryOffsets,
        heads: 1,
        scale: 1,
        dropout: this.sampleDropout(head.attentionDropout),
      });
      const attentional = this.tape.linear({
        terms: [
          { input: this.applyDropout(states, this.dropoutConfig?.state), weight: stateWeight },
          { input: this.applyDropout(context, this.dropoutConfig?.state), weight: contextWeight },
        ],
        bias,
        activation: "tanh",
      });
      return this.tape.linear({
        terms: [
          { input: this.applyDropout(attentional, this.dropoutConfig?.output), weight: output },
        ],
        bias: outputBias,
      });
    };
  }
}
