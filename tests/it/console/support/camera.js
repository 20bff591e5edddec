// A network camera that sends Motion JPEG.

import { readFileSync } from "node:fs";
import { serve } from "./loopback.js";
import { lineUp } from "./pictures.js";

const FRAME_MS = 100;

/**
 * @param {number[]} people The sample people in front of it.
 * @param {string} [login] The "user:password" that it demands, if any.
 */
export async function startCamera(people, login) {
  let frame = readFileSync(lineUp(people));
  const { url, close } = await serve((request, response) => {
    if (login && request.headers.authorization !== `Basic ${Buffer.from(login).toString("base64")}`) {
      return response.writeHead(401, { "www-authenticate": 'Basic realm="camera"' }).end();
    }
    response.writeHead(200, { "content-type": "multipart/x-mixed-replace; boundary=frame" });
    const timer = setInterval(() => {
      response.write(`--frame\r\ncontent-type: image/jpeg\r\ncontent-length: ${frame.length}\r\n\r\n`);
      response.write(Buffer.concat([frame, Buffer.from("\r\n")]));
    }, FRAME_MS);
    response.on("close", () => clearInterval(timer));
  });
  const show = (/** @type {number[]} */ others) => void (frame = readFileSync(lineUp(others)));
  return { url: `${url}/video.mjpg`, show, stop: close };
}
