/** Times `parse` on all `lines`, `batchSize` per call. A batch size of 1 gets a warm-up pass. */
export async function measureCalls(lines, batchSize, parse) {
  const parseAll = async () => {
    const forms = [];
    for (let offset = 0; offset < lines.length; offset += batchSize) {
      for (const { form } of await parse(lines.slice(offset, offset + batchSize)))
        forms.push(form ?? "");
    }
    return forms;
  };
  if (batchSize === 1) await parseAll();
  const start = performance.now();
  const forms = await parseAll();
  return { seconds: (performance.now() - start) / 1e3, forms };
}
