// Cameras: the list, or with `id` or `add` in the address, one camera's settings.

import { cameraEditor } from "../cameras/editor.js";
import { cameraList } from "../cameras/list.js";

/** @param {View} view */
export function camerasPage(view) {
  const edits = view.canManage && (view.params.has("id") || view.params.has("add"));
  return edits ? cameraEditor(view) : cameraList(view);
}
