/**
 * The SDK has already refused an empty key, and arguments that do not start as an object.
 * @param {import("./requests.js").EncodedCall} call
 */
export declare function checkCall({ name, arguments: text, idempotencyKey }: import("./requests.js").EncodedCall): void;
/** @param {string} key */
export declare function checkStateKey(key: string): void;
/**
 * @param {string} what Names the text in the error.
 * @param {string | undefined} text
 */
export declare function checkPayload(what: string, text: string | undefined): void;
/**
 * @param {string} message
 * @param {string} what Names the payload in the error.
 * @param {string | undefined} payload
 */
export declare function checkWait(message: string, what: string, payload: string | undefined): void;
/** @param {string} name */
export declare function checkSignalName(name: string): void;
