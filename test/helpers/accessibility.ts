import axe from "axe-core";

/** Lists axe-core violations with their elements. `evaluate` is exempt from the page's CSP. */
export async function findAxeViolations(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run()");
  return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}
