export type Answer = import("./answers.js").Answer;
export type Row = import("./ledger.js").Row;
export type EncodedCall = import("./requests.js").EncodedCall;
export type ToolCall = import("../mcp.js").ToolCall;
export type ToolName = {
    serverId: string;
    name: string;
};
export type ToolAnswer = ((args: any) => unknown) | {} | null | undefined;
/** @typedef {import("./answers.js").Answer} Answer */
/** @typedef {import("./ledger.js").Row} Row */
/** @typedef {import("./requests.js").EncodedCall} EncodedCall */
/** @typedef {import("../mcp.js").ToolCall} ToolCall */
/** @typedef {{ serverId: string, name: string }} ToolName */
/**
 * Any answer, or a function that makes one from the call's arguments.
 * @typedef {((args: any) => unknown) | {} | null | undefined} ToolAnswer
 */
export declare class FakeTools {
    #private;
    /**
     * @param {import("./scripts.js").Scripts} scripts
     * @param {import("./recording.js").Recording} recording
     * @param {{ calls: ToolCall[], sent: ToolCall[] }} seen Where the calls are listed.
     */
    constructor(scripts: import("./scripts.js").Scripts, recording: import("./recording.js").Recording, seen: {
        calls: ToolCall[];
        sent: ToolCall[];
    });
    /**
     * Lets `tools` reach this tool by the identifier forms of its names.
     * @param {ToolName} name
     */
    addName(name: ToolName): void;
    /**
     * Answers one batch.
     * @param {number} run
     * @param {(EncodedCall & { mayBeIdentifiers?: boolean })[]} calls
     * @returns {Answer[]}
     */
    call(run: number, calls: (EncodedCall & {
        mayBeIdentifiers?: boolean;
    })[]): Answer[];
}
