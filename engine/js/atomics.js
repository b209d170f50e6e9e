// Node's formatter copies the members of `Atomics` while it loads, and QuickJS has none without threads.

globalThis.Atomics = {};
