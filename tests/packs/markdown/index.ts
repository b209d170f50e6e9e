import { marked } from "marked";

export const pack = { name: "private.test.markdown" };

export function render(_ctx: unknown, { text }: { text: string }) {
  return marked.parse(text);
}
