export type EncodedEntry = import("../state.js").EncodedEntry;
export type Step = import("./run-file.js").Step;
/** @typedef {import("../state.js").EncodedEntry} EncodedEntry */
/** @typedef {import("./run-file.js").Step} Step */
/**
 * Values by key, which start as what a recorded run found.
 *
 * A recorded answer is given only while the keys that it covers have been changed just as they
 * had been in the recording. So code that writes something else reads its own values.
 */
export declare class FakeState {
    #private;
    /** @param {import("./recording.js").Recording} recording */
    constructor(recording: import("./recording.js").Recording);
    /** Gives each key the value that the recorded run first read, unless it had changed the key. */
    seed(): void;
    /** @param {string} key */
    get(key: string): import("../state.js").EncodedEntry | undefined;
    /**
     * @param {string} prefix
     * @param {string} [after]
     * @returns {{ entries: EncodedEntry[], hasMore: boolean }}
     */
    list(prefix: string, after?: string): {
        entries: EncodedEntry[];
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
