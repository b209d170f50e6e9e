/**
 * @param {any} imports
 * @returns {import("./context.js").Host}
 */
export declare function hostOf({ mcp, batch, context, interrupts, state }: any): import("./context.js").Host;
