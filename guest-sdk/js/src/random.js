// `Math.random`, from a source that repeats itself when a run is resumed.

/**
 * @param {() => number[]} moreWords Gives an even number of unsigned 32-bit integers.
 * @returns {() => number}
 */
export function randomFrom(moreWords) {
  /** @type {number[]} */
  let words = [];
  return () => {
    if (words.length === 0) words = moreWords();
    const [high, low] = words.splice(-2);
    return ((high >>> 5) * 2 ** 26 + (low >>> 6)) / 2 ** 53;
  };
}
