// Makes `Date` read as Node does the texts that QuickJS would take for another date, or for none.

/** A month or a day of 0, as in MySQL's `0000-00-00`. */
const HAS_ZERO = /^\s*(\d{4}([-/])(0?0\b|\d\d?\2(0?0)(?!\d))|0?0\/\d\d?\/|\d\d?\/0?0\/)/;
/** RFC 3339 allows a small `t` and `z`, and any number of decimals. */
const RFC_3339 = /^\d{4}-\d\d-\d\dt[\d:.]+(z|[+-][\d:]+)?$/i;

function readable(value) {
  if (typeof value !== "string") return value;
  if (HAS_ZERO.test(value)) return "invalid";
  return RFC_3339.test(value) ? value.toUpperCase().replace(/(\.\d{3})\d+/, "$1") : value;
}

export function correctDateParsing() {
  const { parse } = Date;
  Date.parse = (text) => parse(readable(String(text)));
  const construct = (target, parts, subclass) =>
    Reflect.construct(target, parts.length === 1 ? [readable(parts[0])] : parts, subclass);
  globalThis.Date = new Proxy(Date, { construct });
  Date.prototype.constructor = Date;
}
