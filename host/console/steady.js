// Keeps a decision from landing on something that has only just appeared or moved.
//
// The buttons of a `.decision` form do nothing until it has stood still for a moment.

const SETTLE_MS = 700;

/** For each form, where on the page it was last seen, and since when. */
let sightings = new WeakMap();

function look() {
  const now = performance.now();
  for (const form of document.querySelectorAll("form.decision")) {
    const { top, left } = form.getBoundingClientRect();
    const position = `${Math.round(top + scrollY)} ${Math.round(left + scrollX)}`;
    if (sightings.get(form)?.position !== position) sightings.set(form, { position, since: now });
    const isUnsteady = document.hidden || now - sightings.get(form).since < SETTLE_MS;
    for (const button of form.querySelectorAll("button")) button.ariaDisabled = String(isUnsteady);
  }
}

/** Marks a form as one that decides something. */
export function steady(form) {
  form.classList.add("decision");
  for (const button of form.querySelectorAll("button")) button.ariaDisabled = "true";
  return form;
}

setInterval(look, 100);
// Something may have moved since the last look.
addEventListener("submit", look, { capture: true });
document.addEventListener("visibilitychange", () => (sightings = new WeakMap()));
