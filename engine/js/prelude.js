// What is loaded before the snapshot is taken. A script imports it as `packhost-sdk`.

import { installConsole } from "./console.js";
import { correctDateParsing } from "./dates.js";
import { describe, invoke } from "./entries.js";
import { installTimers, trackRejection } from "./event-loop.js";
import { stackAsInNode } from "./failure.js";
import { refuseWhatIsMissing } from "./missing.js";
import { natives } from "./natives.js";
import { installRandom } from "./random.js";
import { installWebApis } from "./web.js";

export * from "../../guest-sdk/js/src/index.js";

installWebApis();
installConsole();
installTimers();
installRandom();
correctDateParsing();
refuseWhatIsMissing();
// The SDK's own frames come first, and must not crowd out the author's.
Error.stackTraceLimit = 30;
Error.prepareStackTrace = stackAsInNode;

natives.entries = { describe, invoke, trackRejection };
