// Leads a newcomer from an empty gallery to a first camera and a first name.

import { href } from "../address.js";
import { connection } from "../connection.js";
import { el, fill } from "../dom.js";
import { icon } from "../icons.js";
import { command, empty, section } from "../widgets.js";

/** @param {View} view */
export function firstSteps(view) {
  const element = el("div");
  let shown = "";

  /** @param {number} cameras How many the gallery has. */
  function show(cameras) {
    const gallery = connection.site?.galleries.find(({ name }) => name === view.gallery);
    const done = { camera: cameras > 0, name: Number(gallery?.subjectCount) > 0 };
    if (JSON.stringify(done) === shown) return;
    shown = JSON.stringify(done);
    const advice = "An admin can add one. Its picture will appear here.";
    if (!view.canEdit) fill(element, !done.camera && empty("camera", "No camera is connected", advice));
    else fill(element, !(done.camera && done.name) && checklist(view, done));
    element.hidden = !element.firstChild;
  }
  return { element, show };
}

/**
 * @param {View} view
 * @param {{camera: boolean, name: boolean}} done
 */
function checklist({ canManage }, done) {
  const addCamera = canManage
    ? [link("Add a camera", href("cameras", { add: "1" }), true)]
    : [command("rlrc stream rtsp://HOST/PATH")];
  const addName = [
    done.camera && link("Name a face", href("history", { view: "strangers" }), true),
    link("Add a person from photos", href("people"), false),
  ];
  const camera = canManage
    ? "A network camera by its address, or a webcam on the daemon's machine."
    : "Your token is limited to this gallery, so it can stream a camera but not store one.";
  const name = "Walk past the camera and give your face a name, or add someone from their photos.";
  const steps = [
    step(1, "Add a camera", done.camera, camera, addCamera),
    step(2, "Name someone", done.name, name, addName),
  ];
  const summary = "After these two steps, rlrc names people as they pass.";
  return section("Get started", summary, [], el("ol", "steps", ...steps));
}

/**
 * @param {number} place
 * @param {string} title
 * @param {boolean} done
 * @param {string} advice
 * @param {Child[]} actions
 */
function step(place, title, done, advice, actions) {
  const mark = done ? el("span", "token good", icon("check")) : el("span", "token plain", String(place));
  const rest = done
    ? [el("p", "muted", "Done")]
    : [el("p", "muted", advice), el("div", "actions", ...actions)];
  return el("li", "", mark, el("div", "", el("h3", "", title), ...rest));
}

/**
 * @param {string} label
 * @param {string} address
 * @param {boolean} isNext
 */
function link(label, address, isNext) {
  return el("a", { className: isNext ? "button primary" : "button", href: address }, label);
}
