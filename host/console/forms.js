// Forms that call the API, and fields made from a JSON Schema.

import { h, labelled, nodes } from "./dom.js";
import { Raw } from "./raw.js";

/** Past these, a schema gets one field for JSON. */
const MAX_FIELDS = 100;
const MAX_SCHEMA_LENGTH = 50_000;

const isString = (value) => typeof value === "string";

export const field = (label, control, hint) => h("label", h("span", label, hint && h("span.muted", ` ${hint}`)), control);

/** `act` gets the value of the button that was pressed. Its failure is shown in the form. */
export function form(act, ...children) {
  const problem = h("p.problem", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    problem.replaceChildren();
    try {
      await act(event.submitter?.value);
      dispatchEvent(new Event("changed"));
    } catch (error) {
      problem.append(...nodes(error.message));
    }
    element.ariaBusy = "false";
  }
  const element = h("form.stack", { onsubmit }, children, problem);
  return element;
}

/** Typed JSON, checked but not re-encoded. */
export function typedJson(text, what) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} is not JSON: ${error.message}`, { cause: error });
  }
  return new Raw(text);
}

/** The control of one property, and what reads it: `undefined` if it was left empty. */
function control(name, schema, required, fallback) {
  const types = [schema.type, schema.anyOf?.map?.((option) => option?.type)].flat(2).filter((type) => type && type !== "null");
  const type = types.length === 1 ? types[0] : undefined;
  const listed = (type === "array" ? schema.items : schema) ?? {};
  const titled = [listed.oneOf ?? listed.anyOf ?? []].flat().map((option) => option?.const);
  const given = [listed.enum ?? titled].flat().filter((choice) => typeof choice === "string");
  const choices = type === "boolean" ? [true, false] : given;
  if (choices.length) {
    const multiple = type === "array";
    const isDefault = (choice) => [schema.default].flat().includes(choice);
    const word = (choice) => (typeof choice === "string" ? choice : ["No", "Yes"][Number(choice)]);
    const options = choices.map((choice, value) => h("option", { value, selected: isDefault(choice) }, word(choice)));
    const select = h("select", { required: required && (!multiple || schema.minItems > 0), multiple }, !multiple && h("option", { value: "" }), options);
    const chosen = () => options.filter((option) => option.selected).map((option) => choices[option.value]);
    return [select, () => (multiple && (required || chosen().length) ? chosen() : chosen()[0])];
  }
  const isText = type === "string";
  const preset = isText ? (typeof schema.default === "string" ? schema.default : "") : (fallback?.text ?? "");
  const isLine = (isText || type === "integer" || type === "number") && !preset.includes("\n");
  const placeholder = isText ? undefined : typeof type === "string" ? type : "JSON";
  const input = h(isLine ? "input" : "textarea", { required: required && (!isText || schema.minLength > 0), placeholder });
  input.value = preset;
  const read = () => (isText ? input.value : typedJson(input.value, name));
  return [input, () => (input.value === "" && !required ? undefined : read())];
}

/** A field for each property of an object's schema, or else one for JSON. `schema` is a `Raw`. */
export function schemaFields(schema, label) {
  const { properties, required } = schema?.parse() ?? {};
  if (Object.keys(properties ?? {}).length > MAX_FIELDS || schema?.text.length > MAX_SCHEMA_LENGTH || typeof properties !== "object" || !properties) {
    const text = h("textarea", { rows: 3 }, schema?.parse().type === "array" ? "[]" : "{}");
    return { fields: [labelled("Its schema", schema), field(label, text, "JSON")], read: () => typedJson(text.value, label) };
  }
  const made = Object.entries(properties).map(([name, property]) => {
    const isRequired = Boolean(required?.includes?.(name));
    const fallback = schema.member("properties").member(name)?.member("default");
    const [input, read] = control(name, Object(property), isRequired, fallback);
    const hint = [!isRequired && "(optional)", property?.description].filter(isString).join(" ");
    return { name, read, element: field([property?.title, name].find(isString), input, hint) };
  });
  return { fields: made.map(({ element }) => element), read: () => Object.fromEntries(made.map(({ name, read }) => [name, read()])) };
}
