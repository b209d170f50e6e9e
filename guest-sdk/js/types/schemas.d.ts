/**
 * @param {any} schema
 * @param {"input" | "output"} side
 */
export declare function jsonSchema(schema: any, side: "input" | "output"): any;
/**
 * The host has checked the value. A library's schema may still fill in defaults, or refine it.
 * @param {any} schema
 * @param {string} text
 * @param {string} what
 */
export declare function decode(schema: any, text: string, what: string): Promise<any>;
