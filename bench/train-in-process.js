/** Runs all of the plan's epochs on `trainer`, and returns the total loss. */
export async function trainAllEpochs(plan, trainer, beforeStep) {
  trainer.writeState(plan.createInitialState());
  let labels;
  for (const { steps, refreshesPseudoLabels, teacherVersion: version } of plan.epochs) {
    if (refreshesPseudoLabels) {
      labels = { version, labels: [] };
      for (const batch of plan.labelBatchSizes.keys())
        labels.labels.push(...(await trainer.generatePseudoLabels(version, batch)));
    }
    for (let step = steps.start; step < steps.end; step++) {
      await beforeStep?.(step);
      trainer.trainStep(step, labels);
    }
  }
  return (await trainer.readAndResetLoss()).sum;
}
