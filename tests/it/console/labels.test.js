// Properties of where labels are put. These need no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { TAG, placeLabels } from "../../../src/server/console/static/labels.js";
import { seeded } from "./support/random.js";
import { intersect } from "./support/rectangles.js";

const CASES = 500;
const PICTURE = { width: 640, height: 480 };

test("a name touches its own box, within the picture, and covers no face and no other label", () => {
  const random = seeded(1);
  const forms = new Set();
  for (let round = 0; round < CASES; round += 1) {
    const faces = Array.from({ length: Math.floor(random(1, 30)) }, () => {
      const [side, width] = [random(15, 110), random(30, 180)];
      const box = {
        x: random(0, PICTURE.width - side),
        y: random(0, PICTURE.height - side),
        width: side,
        height: side,
      };
      const sizes = [
        { width, height: 19 },
        { width: width / 2, height: 34 },
      ];
      return { box, sizes, tag: { width: 20, height: 19 }, previous: Math.floor(random(-1, 12)) };
    });
    const placed = placeLabels(faces, PICTURE);
    placed.forEach(({ rect, form }, index) => {
      forms.add(form);
      const { box } = faces[index];
      assert.ok(intersect({ ...rect, y: rect.y - 1, height: rect.height + 2 }, box));
      if (form === TAG) return;
      assert.ok(rect.x >= 0 && rect.x + rect.width <= PICTURE.width + 1e-9);
      assert.ok(rect.y >= 0 && rect.y + rect.height <= PICTURE.height);
      assert.ok(faces.every(({ box }) => !intersect(rect, box)));
      assert.ok(placed.every((other, place) => place === index || !intersect(rect, other.rect)));
    });
    if (faces.length === 1) assert.notEqual(placed[0].form, TAG);
  }
  assert.deepEqual(forms, new Set([TAG, 0, 1]));
});
