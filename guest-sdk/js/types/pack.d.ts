import { Context } from "./context.js";
export type Schema<T = any> = {
    "~standard": {
        types?: {
            output: T;
        } | undefined;
    };
} | {
    "~standard"?: undefined;
    [keyword: string]: unknown;
};
export type Pack = {
    /**
     * Such as `community.acme.triage`.
     */
    name: string;
    /**
     * The only servers that it reaches.
     */
    servers?: string[];
    /**
     * The schema of `ctx.settings`.
     */
    settings?: Schema;
};
/**
 * Gives a node a description and schemas. Every exported
 * function is a node, named after its export: `findAll` is `find-all`.
 * @template [Input=any]
 * @template [Output=any]
 * @template [Settings=any]
 * @param {{ name?: string, description?: string, input?: Schema<Input>, output?: Schema }} declaration
 * @param {(ctx: Context<Settings>, input: Input) => Output} run
 * @returns {(ctx: Context<Settings>, input: Input) => Output}
 */
export declare function node<Input = any, Output = any, Settings = any>(declaration: {
    name?: string;
    description?: string;
    input?: Schema<Input>;
    output?: Schema;
}, run: (ctx: Context<Settings>, input: Input) => Output): (ctx: Context<Settings>, input: Input) => Output;
/** @param {Record<string, any>} module */
export declare const nodeNames: (module: Record<string, any>) => string[];
/**
 * @param {Record<string, any>} module
 * @param {{ version?: string, description?: string }} about
 * @returns {string}
 */
export declare function describe(module: Record<string, any>, { version, description }: {
    version?: string;
    description?: string;
}): string;
/**
 * @param {Record<string, any>} module
 * @param {import("./context.js").Host} host
 * @param {{ name: string, input: string, settings: string }} run
 * @returns {Promise<string>}
 */
export declare function invoke(module: Record<string, any>, host: import("./context.js").Host, { name, input, settings }: {
    name: string;
    input: string;
    settings: string;
}): Promise<string>;
