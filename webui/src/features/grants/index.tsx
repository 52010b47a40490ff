import type { Feature } from "../../lib/features.ts";
import { Grants } from "./Grants.tsx";

export const feature: Feature = { conversationCards: [Grants] };
