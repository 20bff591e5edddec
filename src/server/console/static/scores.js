// Writing a score beside its threshold.

const [FEWEST_DECIMALS, MOST_DECIMALS] = [2, 8];

/**
 * Gives a function that writes scores with as many decimals as it takes to tell these two apart.
 * @param {number} score
 * @param {number} threshold
 */
export function scoreWriter(score, threshold) {
  let decimals = FEWEST_DECIMALS;
  const write = (/** @type {number} */ value) => value.toFixed(decimals);
  while (decimals < MOST_DECIMALS && Number(write(score)) === Number(write(threshold))) decimals += 1;
  return write;
}
