/**
 * Any JSON value, as its exact text: key order, spacing, escapes and number digits survive
 * when it is part of a node's output, or of a call's arguments.
 */
export declare class Raw {
    /** @readonly */
    readonly text: string;
    /** @param {string} text JSON text. */
    constructor(text: string);
    /**
     * Decodes the value. An object or array is written as this text again, until it is changed.
     * @returns {any}
     */
    parse(): any;
    /**
     * One member of an object, unaltered. `undefined` if it is absent or null.
     * @param {string} name
     * @returns {Raw | undefined}
     */
    member(name: string): Raw | undefined;
    /**
     * The elements of an array, unaltered. None if this is not an array.
     * @returns {Raw[]}
     */
    elements(): Raw[];
    toString(): string;
}
/**
 * Remembers how to get the text that a value was parsed from.
 * @param {any} value
 * @param {() => string} source
 * @returns {any}
 */
export declare function parsedFrom(value: any, source: () => string): any;
/**
 * The keys and values inside the brackets.
 * @param {string} text
 * @param {string} bracket
 */
export declare function children(text: string, bracket: string): string[];
/**
 * The place of the quote that ends the string which begins at `start`.
 * @param {string} text
 * @param {number} start
 */
export declare function endOfString(text: string, start: number): number;
/**
 * The exact text of a result or of a node's input, as in
 * `raw(result).member("structuredContent")?.member("id")?.text`.
 * @param {unknown} value
 * @returns {Raw}
 */
export declare function raw(value: unknown): Raw;
/**
 * Like `JSON.stringify`, but a `Raw` and an unchanged result keep their bytes, and a `bigint`
 * is written with all its digits.
 * @param {unknown} value
 * @returns {string}
 */
export declare function stringify(value: unknown): string;
/**
 * Like `stringify`, but it keeps an error's message, and refuses what would be lost as `{}`.
 * @param {unknown} value
 * @returns {string}
 */
export declare function stringifyStrictly(value: unknown): string;
