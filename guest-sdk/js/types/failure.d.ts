export type FramesOf = (error: any) => string[];
/**
 * The places in an error's stack that the pack's author wrote.
 * @typedef {(error: any) => string[]} FramesOf
 */
/** @param {string[]} frames */
export declare const traceOf: (frames: string[]) => string;
/**
 * @param {unknown} error
 * @param {FramesOf} framesOf
 * @returns {{ code: string, message: string, details?: string }}
 */
export declare function failure(error: unknown, framesOf: FramesOf): {
    code: string;
    message: string;
    details?: string;
};
