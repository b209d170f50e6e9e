// Reads as much of a JSON Schema as a form needs. The host checks the rest.

import { Raw, children } from "./raw.js";

/** A reference may lead to another this often. */
const MAX_REFERENCES = 10;
/** References can make a short schema stand for a vast one, so reading one may cost this many characters. */
const MAX_COST = 3_000_000;
/** What a choice costs, which is more to draw than to read. */
const CHOICE_COST = 1000;

/** Thrown by a schema that has cost too much to read. */
export class TooComplex extends Error {}

/** The members of a `Raw` object, as a map of `Raw`s. */
function membersOf(raw) {
  const parts = children(raw?.text ?? "", "{");
  const members = new Map();
  for (let at = 0; at < parts.length; at += 2) members.set(JSON.parse(parts[at]), new Raw(parts[at + 1]));
  return members;
}

/** What a reference within the document points to. */
function follow(root, reference) {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
  const pointer = new URLSearchParams(`at=${reference.replace(/[+&]/g, encodeURIComponent)}`).get("at");
  const names = pointer.split("/").slice(1).map((name) => name.replaceAll("~1", "/").replaceAll("~0", "~"));
  return names.reduce((found, name) => found?.member(name) ?? found?.elements()[name], root);
}

/** The keywords of a schema and of one that it extends. */
function merged(outer, inner) {
  const all = new Map([...inner, ...outer]);
  for (const [keyword, open, close] of [["properties", "{", "}"], ["required", "[", "]"]]) {
    const both = [inner, outer].map((keywords) => keywords.get(keyword)?.text).filter((text) => text?.startsWith(open));
    const contents = both.map((text) => text.slice(1, -1).trim()).filter(Boolean);
    if (both.length === 2) all.set(keyword, new Raw(open + contents.join(",") + close));
  }
  return all;
}

/** One schema, with what it refers to or wraps folded in. */
export class Schema {
  /** `{ root, cost }`, which all the parts of one schema share. */
  #document;
  #keywords;

  constructor(raw, document = { root: raw, cost: 0 }) {
    this.#document = document;
    this.#keywords = membersOf(raw);
    for (let count = 0; count < MAX_REFERENCES; count++) {
      const inner = this.#takeInner();
      if (!inner) break;
      this.#keywords = merged(this.#keywords, membersOf(inner));
    }
  }

  #spend(cost) {
    this.#document.cost += cost;
    if (this.#document.cost > MAX_COST) throw new TooComplex();
  }

  /** Takes out a `$ref`, a lone `allOf`, or an `anyOf` of one schema and null, and gives what that stands for. */
  #takeInner() {
    const isNull = (option) => option.member("type")?.text === '"null"';
    const { root } = this.#document;
    if (this.raw("$ref")) this.#spend(root.text.length);
    const target = follow(root, this.value("$ref"));
    if (target) {
      this.#keywords.delete("$ref");
      return target;
    }
    for (const keyword of ["allOf", "anyOf", "oneOf"]) {
      const options = this.raw(keyword)?.elements().filter((option) => !isNull(option));
      if (options?.length === 1 && !options[0].member("const")) {
        this.#keywords.delete(keyword);
        return options[0];
      }
    }
    return undefined;
  }

  raw(keyword) {
    return this.#keywords.get(keyword);
  }

  value(keyword) {
    return this.raw(keyword)?.parse();
  }

  /** The keyword's value, if that is a string. */
  text(keyword) {
    const value = this.value(keyword);
    return typeof value === "string" ? value : undefined;
  }

  /** Its one type beside null, if it has just one. */
  get type() {
    const types = [this.value("type") ?? (this.raw("properties") && "object")].flat().filter((type) => type !== "null");
    return types.length === 1 ? types[0] : undefined;
  }

  get items() {
    return new Schema(this.raw("items"), this.#document);
  }

  /** `{ name, schema, isRequired }` for each property. */
  get properties() {
    const required = [this.value("required")].flat();
    const describe = ([name, raw]) => ({ name, schema: new Schema(raw, this.#document), isRequired: required.includes(name) });
    return [...membersOf(this.raw("properties"))].map(describe);
  }

  /** Whether it takes members that `properties` does not list, from schemas that could not be folded in. */
  get hasOtherShapes() {
    return ["$ref", "allOf", "anyOf", "oneOf", "if"].some((keyword) => this.raw(keyword)?.text.match(/"properties"|"\$ref"|^"/));
  }

  /** `{ raw, title }` for each value that it allows, if it lists them all. */
  get choices() {
    const found = this.#listChoices();
    this.#spend(found.length * CHOICE_COST);
    return found;
  }

  #listChoices() {
    const titleOf = (raw) => (raw.text.startsWith('"') ? raw.parse() : raw.text);
    if (this.raw("enum")) {
      const names = [this.value("enumNames")].flat();
      return this.raw("enum").elements().map((raw, place) => ({ raw, title: typeof names[place] === "string" ? names[place] : titleOf(raw) }));
    }
    if (this.raw("const")) return [{ raw: this.raw("const"), title: this.text("title") ?? titleOf(this.raw("const")) }];
    const options = (this.raw("oneOf") ?? this.raw("anyOf"))?.elements().map((raw) => new Schema(raw, this.#document)) ?? [];
    const listed = options.filter((option) => option.value("type") !== "null");
    if (listed.length && listed.every((option) => option.raw("const") ?? option.raw("enum"))) return listed.flatMap((option) => option.choices);
    if (this.type !== "boolean") return [];
    return [
      { raw: new Raw("true"), title: "Yes" },
      { raw: new Raw("false"), title: "No" },
    ];
  }
}
