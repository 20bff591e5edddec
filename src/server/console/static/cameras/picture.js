// One still from a camera, for aiming it and drawing zones on.

import { call, decodeBase64, explain, sentence } from "../api.js";
import { el, setText } from "../dom.js";
import { clock } from "../format.js";
import { icon } from "../icons.js";
import { screen } from "../screen.js";
import { notice } from "../widgets.js";

/** The daemon gives up on a test after 25 seconds. */
const TEST_DEADLINE_MS = 35_000;

export function cameraPicture() {
  const canvas = el("canvas", { role: "img", ariaLabel: "A picture from the camera" });
  const display = screen(canvas);
  const blank = display.element.appendChild(
    el("div", "blank", icon("camera"), "Press Test to take a picture."),
  );
  const [caption, problem] = [el("p", { className: "hint", role: "status" }), notice()];
  /** @type {{bitmap: ImageBitmap, rotation: number} | undefined} With the rotation that it was taken under. */
  let still;
  let wanted = 0;

  /**
   * Shows the picture as the camera would send it under this rotation, without asking the camera again.
   * @param {number} rotation
   */
  function turnTo(rotation) {
    wanted = rotation;
    if (!still) return;
    const { bitmap } = still;
    const degrees = rotation - still.rotation;
    const [width, height] = degrees % 180 ? [bitmap.height, bitmap.width] : [bitmap.width, bitmap.height];
    const pen = /** @type {CanvasRenderingContext2D} */ (
      Object.assign(canvas, { width, height }).getContext("2d")
    );
    pen.translate(width / 2, height / 2);
    pen.rotate((degrees * Math.PI) / 180);
    pen.drawImage(bitmap, -bitmap.width / 2, -bitmap.height / 2);
    display.mark({ width, height, faces: [] });
  }

  /**
   * @param {{jpeg: string, width: number, height: number}} picture
   * @param {number} rotation The one that it was taken under.
   */
  async function show({ jpeg, width, height }, rotation) {
    still = { bitmap: await createImageBitmap(new Blob([decodeBase64(jpeg)])), rotation };
    turnTo(wanted);
    blank.hidden = true;
    setText(caption, `A still of ${width} × ${height} pixels, taken at ${clock(new Date().toISOString())}`);
  }

  /**
   * @param {CameraChange} request
   * @param {number} rotation
   * @param {AbortSignal} signal
   */
  async function test(request, rotation, signal) {
    problem.show("");
    setText(caption, "Connecting to the camera…");
    try {
      const result = await call("CameraService/TestCamera", request, {
        signal,
        deadlineMs: TEST_DEADLINE_MS,
      });
      if (result.jpeg) return await show(result, rotation);
      problem.show(sentence(result.problem));
    } catch (error) {
      problem.show(explain(error));
    }
    setText(caption, still ? "This picture is from before the test." : "");
  }

  const elements = [problem.element, el("div", "still", display.element, caption)];
  return { elements, frame: display.frame, isEmpty: () => !still, show, test, turnTo };
}
