// Properties of the shapes of zones. These need no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  SMALLEST,
  fitted,
  moved,
  spanning,
  turned,
} from "../../../src/server/console/static/cameras/zone-shapes.js";
import { seeded } from "./support/random.js";

const CASES = 500;

test("a zone stays within the picture, a move keeps its size, and turning back restores it", () => {
  const random = seeded(2);
  const point = () => ({ x: random(-0.5, 1.5), y: random(-0.5, 1.5) });
  for (let round = 0; round < CASES; round += 1) {
    const zone = spanning(point(), point());
    const shifted = moved(zone, point());
    const typed = fitted({ ...point(), width: random(-1, 2), height: random(-1, 2) });
    for (const { x, y, width, height } of [zone, shifted, typed, turned(zone, 90), turned(zone, -90)]) {
      assert.ok(x >= 0 && y >= 0 && width >= SMALLEST && height >= SMALLEST);
      assert.ok(x + width <= 1 + 1e-9 && y + height <= 1 + 1e-9);
    }
    assert.deepEqual([shifted.width, shifted.height], [zone.width, zone.height]);
    assert.deepEqual(turned(turned(zone, 270), -270), zone);
  }
  const topLeft = { x: 0, y: 0, width: 0.4, height: 0.2 };
  assert.deepEqual(turned(topLeft, 90), { x: 0.8, y: 0, width: 0.2, height: 0.4 });
});
