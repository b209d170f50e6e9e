/** What `src/natives.rs` offers. The global is removed once the prelude has loaded. */
export const { natives } = globalThis;
