// Seeded random numbers, for property tests.

/**
 * A source of numbers from `least` up to `most`. It is the Park-Miller generator.
 * @param {number} seed Not zero.
 */
export function seeded(seed) {
  return (/** @type {number} */ least, /** @type {number} */ most) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return least + ((most - least) * seed) / 2_147_483_647;
  };
}
