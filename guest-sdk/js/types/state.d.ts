export type Host = import("./context.js").Host;
export type EncodedEntry = {
    key: string;
    value: string;
    version: number;
};
export type StateEntry = {
    key: string;
    value: any;
    version: number;
};
/** JSON values by key, for this pack and this tenant or end user. Each may reject with a `RefusedError`. */
export declare class State {
    #private;
    /** @param {Host} host */
    constructor(host: Host);
    /**
     * A key's value, or `undefined`.
     * @param {string} key
     * @returns {Promise<any>}
     */
    get(key: string): Promise<any>;
    /**
     * A key's value with its version, for `compareAndSet`.
     * @param {string} key
     * @returns {Promise<StateEntry>}
     */
    entry(key: string): Promise<StateEntry>;
    /**
     * The entries whose keys start with `prefix`, in the order of their bytes.
     * @returns {Promise<StateEntry[]>}
     */
    list(prefix?: string): Promise<StateEntry[]>;
    /**
     * Sets the key, or with `undefined` deletes it, if it still has this version. Of two runs that
     * try that together, one gets `false`.
     * @param {string} key
     * @param {number} version
     * @param {unknown} value
     * @returns {Promise<boolean>}
     */
    compareAndSet(key: string, version: number, value: unknown): Promise<boolean>;
    /**
     * Sets the key to what `change` makes of its value, and gives that. If another run changes the
     * key meanwhile, `change` is called again, so let it do nothing else.
     * @template T
     * @param {string} key
     * @param {(value: any) => T | Promise<T>} change
     * @returns {Promise<T>}
     */
    update<T>(key: string, change: (value: any) => T | Promise<T>): Promise<T>;
    /**
     * Sets the key, whatever it was.
     * @param {string} key
     * @param {unknown} value
     */
    set(key: string, value: unknown): Promise<void>;
    /**
     * Deletes the key, whatever it was.
     * @param {string} key
     */
    delete(key: string): Promise<void>;
}
