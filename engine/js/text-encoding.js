// Apart from `web.js`, since the libraries that it imports look for these while they load.

import { TextDecoder, TextEncoder } from "@exodus/bytes/encoding.js";

Object.assign(globalThis, { TextDecoder, TextEncoder });
