export declare class Clock {
    #private;
    nowMs: number;
    /**
     * It never goes back.
     * @param {number} ms
     */
    advanceTo(ms: number): void;
    /**
     * Whenever the node has nothing else to do, the sleeper that is due first wakes.
     * @param {number} ms
     * @param {(leftMs: number) => void} onSkip Is told how long a real host would then be asked to sleep.
     * @returns {Promise<void>}
     */
    sleep(ms: number, onSkip: (leftMs: number) => void): Promise<void>;
}
