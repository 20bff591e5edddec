// The geometry of zones. A zone is a box in fractions of the upright picture, from its top left.

/** The least width and height of a zone that is drawn here. */
export const SMALLEST = 0.03;

/** @typedef {{x: number, y: number}} Point */

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
/** Thousandths are finer than anyone can point, and they add up exactly enough. */
const round = (/** @type {number} */ value) => Math.round(value * 1000) / 1000;

/**
 * The nearest zone that lies within the picture and is not too small. Its size gives way before its place.
 * @param {Box} box
 * @returns {Box}
 */
export function fitted(box) {
  const [x, y] = [box.x, box.y].map((start) => round(clamp(start, 0, 1 - SMALLEST)));
  return {
    x,
    y,
    width: round(clamp(box.width, SMALLEST, 1 - x)),
    height: round(clamp(box.height, SMALLEST, 1 - y)),
  };
}

/**
 * A zone of the same size, as far along as the picture allows.
 * @param {Box} box
 * @param {Point} by
 */
export function moved({ x, y, width, height }, by) {
  return fitted({ x: clamp(x + by.x, 0, 1 - width), y: clamp(y + by.y, 0, 1 - height), width, height });
}

/**
 * The zone with these opposite corners, which may lie outside the picture.
 * @param {Point} from
 * @param {Point} to
 */
export function spanning(from, to) {
  const [left, right] = [from.x, to.x].map((x) => clamp(x, 0, 1)).sort((a, b) => a - b);
  const [top, bottom] = [from.y, to.y].map((y) => clamp(y, 0, 1)).sort((a, b) => a - b);
  return fitted({ x: left, y: top, width: right - left, height: bottom - top });
}

/**
 * The same part of the scene, after the picture has turned clockwise.
 * @param {Box} box
 * @param {number} degrees A multiple of 90, which may be negative.
 * @returns {Box}
 */
export function turned(box, degrees) {
  if (degrees % 360 === 0) return box;
  const quarter = { x: 1 - box.y - box.height, y: box.x, width: box.height, height: box.width };
  return turned(fitted(quarter), degrees - 90);
}
