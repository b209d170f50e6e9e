export type Tools = Record<string, Record<string, (args?: unknown, options?: {
    key?: string;
}) => Promise<any>>>;
/**
 * @param {import("./context.js").Host} host
 * @returns {Tools}
 */
export declare function toolsOf(host: import("./context.js").Host): Tools;
/**
 * A server's or a tool's name, as it can follow a dot.
 * @param {string} name
 */
export declare function identifierOf(name: string): string;
