import { flowFormat } from "../flow/format.ts";
import { playbookFormat, stepFormat } from "../graph/formats.ts";
import { scriptFormat } from "../script/format.ts";
import type { Format } from "./format.ts";

/** The first that claims a file reads it. */
export const formats: Format[] = [stepFormat, playbookFormat, flowFormat, scriptFormat];
