// Questions that must be answered before anything else.

import { ApiError, explain } from "./api.js";
import { el, newId } from "./dom.js";
import { button, field, form, notice } from "./widgets.js";

/**
 * Shows a dialog until `action` succeeds or the operator cancels. A failure is shown in the dialog.
 * @param {object} question
 * @param {Child[]} question.title
 * @param {Child} question.body
 * @param {string} [question.verb] The button that runs `action`. Without it the dialog only informs.
 * @param {string} [question.cancel] The button that does not.
 * @param {boolean} [question.danger]
 * @param {() => unknown} [action] It keeps the dialog open by returning false.
 * @returns {Promise<boolean>} Whether the operator agreed, and `action` succeeded.
 */
export function ask({ title, body, verb, cancel = verb ? "Cancel" : "Close", danger }, action) {
  const problem = notice();
  const dialog = document.body.appendChild(el("dialog"));
  let agreed = false;
  const submit = async () => {
    problem.show("");
    try {
      if ((await action?.()) === false) return;
      agreed = true;
      dismiss(dialog);
    } catch (error) {
      // A dialog that was cancelled meanwhile leaves the failure to a toast.
      if (!dialog.open) throw error;
      const unsure = error instanceof ApiError && error.unanswered;
      problem.show(explain(error) + (unsure ? " The change may or may not have been made." : ""));
    }
  };
  const buttons = [
    button(cancel, () => dismiss(dialog)),
    verb && el("button", `button ${danger ? "danger" : "primary"}`, verb),
  ];
  const label = el("h2", { id: newId() }, ...title);
  dialog.setAttribute("aria-labelledby", label.id);
  dialog.append(form("", submit, label, body, problem.element, el("div", "actions", ...buttons)));
  dialog.showModal();
  dialog.querySelector("input")?.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(agreed);
    };
  });
}

export function closeDialogs() {
  document.querySelectorAll("dialog").forEach(dismiss);
}

/**
 * The "close" event comes a moment later, which would leave the focus nowhere meanwhile.
 * @param {HTMLDialogElement} dialog
 */
function dismiss(dialog) {
  dialog.close();
  dialog.remove();
}

/**
 * Asks for a person's name.
 * @param {{title: string, verb: string, value?: string}} question
 * @param {(name: string) => unknown} action
 */
export function askName({ title, verb, value = "" }, action) {
  const input = el("input", { value, required: true, autocomplete: "off", dir: "auto" });
  return ask({ title: [title], body: field("Name", input), verb }, () => action(input.value));
}
