// Where the person is. All of it is in the URL's fragment, as `#/view/id?name=value`.

import { withQuery } from "./api.js";

/** Gives `{ view, id, query }`. */
export function currentPlace() {
  const [, view = "", id = "", query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  // Unlike `decodeURIComponent`, this does not throw on a link that was cut short.
  const decodedId = new URLSearchParams(`id=${id}`).get("id");
  return { view, id: decodedId, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function linkTo({ view, id, query = {} }) {
  return withQuery(id ? `#/${view}/${encodeURIComponent(id)}` : `#/${view}`, query);
}

export function go(place) {
  location.hash = linkTo(place);
}

/** The current place, with these changes to its query. */
export function placeWith(changes) {
  const place = currentPlace();
  return { ...place, query: { ...place.query, ...changes } };
}

/** Changes the URL without drawing the view anew, so that a field keeps the focus. */
export function noteInPlace(changes) {
  history.replaceState(null, "", linkTo(placeWith(changes)));
}
