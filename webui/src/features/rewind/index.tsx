import type { Feature } from "../../lib/features.ts";
import { InstanceHandOver, NodeHandOver } from "./HandOver.tsx";
import { MessageActions } from "./MessageActions.tsx";

export const feature: Feature = {
  messageActions: [MessageActions],
  instanceDetails: [InstanceHandOver],
  nodeDetails: [NodeHandOver],
};
