export type EncodedEntry = import("./state.js").EncodedEntry;
/** @typedef {import("./state.js").EncodedEntry} EncodedEntry */
export declare class FakeState {
    #private;
    /** @param {string} key */
    get(key: string): import("./state.js").EncodedEntry | undefined;
    /** @param {string} prefix */
    list(prefix: string): {
        entries: import("./state.js").EncodedEntry[];
        hasMore: boolean;
    };
    /**
     * @param {string} key
     * @param {number} version
     * @param {string | undefined} value
     */
    compareAndSet(key: string, version: number, value: string | undefined): boolean;
    /** @param {Record<string, unknown>} values */
    assign(values: Record<string, unknown>): void;
    /** @returns {Record<string, any>} */
    values(): Record<string, any>;
}
