/**
 * @param {() => number[]} moreWords Gives an even number of unsigned 32-bit integers.
 * @returns {() => number}
 */
export declare function randomFrom(moreWords: () => number[]): () => number;
