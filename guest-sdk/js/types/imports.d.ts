/**
 * @param {any} imports
 * @returns {import("./context.js").Host}
 */
export declare function hostOf({ mcp, batch, context }: any): import("./context.js").Host;
