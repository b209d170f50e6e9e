// The fields for a value that has a JSON Schema: the answer to a question, or a node's input.

import { h } from "./dom.js";
import { checkbox, field } from "./forms.js";
import { typedJson, typedNumber } from "./json-text.js";
import { Raw } from "./raw.js";
import { Schema, TooComplex } from "./schema.js";
import { folded, json } from "./widgets.js";

/** Past these, a value gets one field for JSON. References could otherwise multiply the fields. */
const MAX_FIELDS = 100;
const MAX_DEPTH = 3;
const MAX_SCHEMA_LENGTH = 50_000;

const EXAMPLES = { date: "2030-01-31", "date-time": "2030-01-31T12:00:00Z", email: "name@example.com", uri: "https://example.com/" };

/**
 * Gives `{ fields, read }`. `read` gives a `Raw`, or throws an error that names the field and what it takes.
 * `rawSchema` may be missing.
 */
export function schemaForm(rawSchema, label) {
  const budget = { fields: MAX_FIELDS, hasJsonField: false };
  const draw = (raw) => control({ schema: new Schema(raw), label, isRequired: true, depth: 0, isPreset: true }, budget);
  let whole;
  try {
    whole = draw(rawSchema?.text.length <= MAX_SCHEMA_LENGTH ? rawSchema : undefined);
  } catch (error) {
    if (!(error instanceof TooComplex)) throw error;
    whole = draw(undefined);
  }
  const help = budget.hasJsonField && rawSchema && folded("details.muted", "Its schema", () => json(rawSchema));
  return { fields: [whole.element, help], read: whole.read };
}

/**
 * Gives `{ element, read, isEmpty }` for one part. `read` gives `undefined` for an optional part that was left empty.
 * A part is `{ schema, label, isRequired, depth, isPreset }`. Only one that `isPreset` starts with its default.
 */
function control(part, budget) {
  const { schema, depth } = part;
  const choices = schema.choices;
  if (choices.length) return oneOf(part, choices);
  const itemChoices = schema.type === "array" ? schema.items.choices : [];
  if (itemChoices.length) return severalOf(part, itemChoices);
  if (schema.type === "string") return text(part);
  if (schema.type === "integer" || schema.type === "number") return number(part);
  const properties = schema.type === "object" && schema.raw("properties") && !schema.hasOtherShapes && schema.properties;
  const isOpenMap = properties?.length === 0 && schema.value("additionalProperties");
  if (properties && !isOpenMap && depth < MAX_DEPTH && properties.length <= budget.fields) {
    budget.fields -= properties.length;
    return group(part, properties, budget);
  }
  budget.hasJsonField = true;
  return anyJson(part);
}

const defaultOf = ({ schema, isPreset }) => (isPreset ? schema.raw("default") : undefined);

function hintOf({ schema, isRequired }, ...more) {
  return [!isRequired && "(optional)", ...more, schema.text("description")].filter(Boolean).join(" ");
}

/** A control that is one element. `parse` gets what it holds. */
function single(part, input, parse, ...hints) {
  return {
    element: field(part.label, input, hintOf(part, ...hints)),
    isEmpty: () => input.value === "",
    read: () => (input.value === "" && !part.isRequired ? undefined : parse(input.value)),
  };
}

function checkBounds({ schema, label }, amount, [least, most], unit = "") {
  if (amount < (schema.value(least) ?? -Infinity)) throw new Error(`${label} needs at least ${schema.raw(least)}${unit}.`);
  if (amount > (schema.value(most) ?? Infinity)) throw new Error(`${label} takes at most ${schema.raw(most)}${unit}.`);
}

function oneOf(part, choices) {
  const preset = defaultOf(part)?.text;
  const options = choices.map(({ raw, title }) => h("option", { value: raw.text, selected: raw.text === preset }, title));
  return single(part, h("select", h("option", { value: "" }), options), (value) => {
    if (value === "") throw new Error(`${part.label} needs a choice.`);
    return new Raw(value);
  });
}

function severalOf(part, choices) {
  const presets = defaultOf(part)?.elements().map((raw) => raw.text) ?? [];
  const boxes = choices.map(({ raw }) => h("input", { type: "checkbox", value: raw.text, checked: presets.includes(raw.text) }));
  function read() {
    const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
    if (!chosen.length && !part.isRequired && !presets.length) return undefined;
    checkBounds(part, chosen.length, ["minItems", "maxItems"], " of the choices");
    return new Raw(`[${chosen}]`);
  }
  return {
    element: fieldset(part, choices.map(({ title }, place) => checkbox(title, boxes[place]))),
    isEmpty: () => boxes.every((box) => !box.checked),
    read,
  };
}

function text(part) {
  const { schema, depth } = part;
  const preset = defaultOf(part) && schema.text("default");
  const format = schema.text("format");
  const example = Object.hasOwn(EXAMPLES, format) ? EXAMPLES[format] : undefined;
  // A one-line field would drop the line breaks of pasted text.
  const input = h("textarea.text", { rows: depth === 0 ? 3 : 1, placeholder: example });
  input.value = preset ?? "";
  return single(part, input, (value) => {
    checkBounds(part, [...value].length, ["minLength", "maxLength"], " characters");
    return new Raw(JSON.stringify(value));
  });
}

function number(part) {
  const { schema, label } = part;
  const isWhole = schema.type === "integer";
  const input = h("input", { placeholder: isWhole ? "A whole number" : "A number" });
  input.value = typeof defaultOf(part)?.parse() === "number" ? defaultOf(part).text : "";
  return single(part, input, (value) => {
    const typed = typedNumber(value, label, isWhole);
    checkBounds(part, Number(typed.text), ["minimum", "maximum"]);
    return typed;
  });
}

function anyJson(part) {
  const { schema, label, isRequired } = part;
  const input = h("textarea", { rows: 3, spellcheck: "false" });
  const blank = schema.type === "array" ? "[]" : "{}";
  input.value = defaultOf(part)?.text ?? (isRequired && part.isPreset ? blank : "");
  return single(part, input, (value) => typedJson(value, label), "JSON");
}

function group(part, properties, budget) {
  // An optional group that is left alone is not sent, so it must show no values.
  const isPreset = part.isPreset && part.isRequired;
  const members = properties.map(({ name, schema, isRequired }) => {
    const label = schema.text("title") ?? name;
    return { name, ...control({ schema, label, isRequired, depth: part.depth + 1, isPreset }, budget) };
  });
  const isEmpty = () => members.every((member) => member.isEmpty());
  function read() {
    if (!part.isRequired && isEmpty()) return undefined;
    const given = members.map(({ name, read }) => [name, read()]).filter(([, raw]) => raw);
    return new Raw(`{${given.map(([name, raw]) => `${JSON.stringify(name)}:${raw}`)}}`);
  }
  const elements = members.map((member) => member.element);
  return { element: part.depth === 0 ? elements : fieldset(part, elements), isEmpty, read };
}

function fieldset(part, children) {
  return h("fieldset.stack", h("legend", part.label, " ", h("span.muted", hintOf(part))), children);
}
