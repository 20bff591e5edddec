/** Rounding makes edges that touch overlap by less than this many pixels. */
const SLACK = 0.1;

/**
 * Whether two rectangles share any area.
 * @param {Box} a
 * @param {Box} b
 */
export function intersect(a, b) {
  const across = Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x);
  return across > SLACK && Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y) > SLACK;
}
