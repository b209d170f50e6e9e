// Tables, and paging through them.

import { fill, h, sync } from "./dom.js";
import { currentPlace, linkTo, placeWith } from "./place.js";
import { empty } from "./widgets.js";

/** How many rows a page has. */
export const PAGE_SIZE = 100;

/**
 * A column's name may end in classes, as `Took.tight`. On a phone each row becomes a block.
 * `cellsOf` draws the cells of one item.
 */
export function table(columns, cellsOf, nothing) {
  const nameOf = (column) => column.split(".")[0];
  const styled = (tag, column) => column.replace(/^[^.]*/, tag);
  const body = h("tbody");
  const head = h("thead", h("tr", columns.map((column) => h(styled("th", column), nameOf(column)))));
  const frame = h("div.card.table", { hidden: true }, h("table", head, body));
  const note = empty();
  note.hidden = true;
  const cell = (value, index) => h(styled("td", columns[index]), { "data-label": nameOf(columns[index]) }, value);
  return {
    element: [frame, note],
    show(items, whenEmpty = nothing) {
      frame.hidden = items.length === 0;
      note.hidden = items.length > 0;
      fill(note, whenEmpty);
      sync(body, items.map((item) => [JSON.stringify(item), () => h("tr", cellsOf(item).map(cell))]));
    },
  };
}

/** Links to the first page and the next. The cursor is in the URL, so the browser's Back gives the page before. */
export function pager(parameter = "cursor", nextLabel = "Next page") {
  const element = h("div.row.pager");
  const button = (label, cursor) => {
    const href = linkTo(placeWith({ [parameter]: cursor }));
    return [href, () => h("a.button", { href }, label)];
  };
  return {
    element,
    show(nextCursor) {
      const first = currentPlace().query[parameter] && button("First page", undefined);
      const next = nextCursor && button(nextLabel, nextCursor);
      sync(element, [first, next].filter(Boolean));
    },
  };
}
