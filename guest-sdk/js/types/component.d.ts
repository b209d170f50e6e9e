/**
 * What the component exports as `nodes`.
 * @param {Record<string, any>} module The pack's main module.
 * @param {{ version?: string, description?: string }} about
 * @param {{ mcp: any, batch: any, context: any, interrupts: any, state: any }} imports
 * @param {() => Record<string, string>} places For lines of the bundle, the author's own.
 */
export declare function exportNodes(module: Record<string, any>, about: {
    version?: string;
    description?: string;
}, imports: {
    mcp: any;
    batch: any;
    context: any;
    interrupts: any;
    state: any;
}, places: () => Record<string, string>): {
    describe: () => string;
    /**
     * @param {string} name
     * @param {string} input
     */
    invoke(name: string, input: string): Promise<any>;
};
