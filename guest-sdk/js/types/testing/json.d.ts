/** The most levels that a host takes in any JSON. */
export declare const MAX_DEPTH = 256;
/** @param {string} text */
export declare const byteLength: (text: string) => number;
/**
 * The value, or `undefined` if the text is not JSON.
 * @param {string} text
 * @returns {any}
 */
export declare function tryParse(text: string): any;
/** @param {string} text */
export declare function depthOf(text: string): number;
/**
 * One text for all that differ only in key order, spacing and escapes. Numbers keep their digits,
 * so `1` is not `1.0`. Text that a host would refuse stays as it is.
 * @param {string} text
 */
export declare function canonical(text: string): string;
