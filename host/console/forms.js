// Forms that call the API.

import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { announce, refreshNow } from "./notices.js";

export const field = (label, control, hint) => h("label", h("span", label, hint && h("span.muted", ` ${hint}`)), control);

export const checkbox = (label, input) => h("label.row", input, h("span", label));

export const buttons = (...children) => h("div.row", children);

/**
 * `act` gets the value of the button that was pressed, and may give a notice. Its failure is
 * shown in the form, until something there is changed.
 */
export function form(act, ...children) {
  const problem = h("p.problem", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true" || event.submitter?.ariaDisabled === "true") return;
    element.ariaBusy = "true";
    fill(problem);
    try {
      const said = await act(event.submitter?.value);
      if (typeof said === "string") announce(said);
      refreshNow();
    } catch (error) {
      fill(problem, sentence(error.message));
    }
    element.ariaBusy = "false";
  }
  function onclick(event) {
    const isSecondOfDoubleClick = event.detail > 1;
    if (isSecondOfDoubleClick && event.target.closest("button")) event.preventDefault();
  }
  const element = h("form.stack", { onsubmit, onclick, oninput: () => fill(problem) }, children, problem);
  return element;
}

/** A button that asks first, in words that name what it would change. */
export function confirmed(label, question, act) {
  return form(() => confirm(question) && act(), h("button", label));
}
