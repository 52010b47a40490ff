// A feature is a folder, features/NAME/, whose index.tsx exports `feature`. Nothing else has to name it.
// Wrap a component in React's `lazy` to keep it out of the first load.

import type { LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import type { Target } from "../../../protocol/common.ts";
import type { InstanceView, NodeFile } from "../../../protocol/views.ts";
import type { ToolCall } from "../conversation/items.ts";

export interface View<Props> {
  /** Its word in the address. */
  id: string;
  title: string;
  icon: LucideIcon;
  /** Lower comes first. 50 if left out. */
  order?: number;
  component: ComponentType<Props>;
}

export interface SessionViewProps {
  sessionId: string;
  /** What follows the view's id in the address. */
  path: string[];
}

export interface MessageProps {
  sessionId: string;
  /** Unset for the main conversation. */
  target: Target | undefined;
  turn: string;
  /** A prompt stands for the time before its turn, and a turn's last item for the time after. */
  side: "before" | "after";
}

export interface Feature {
  /** Tabs beside a session's conversation: #/s/SESSION/ID/…. */
  sessionViews?: View<SessionViewProps>[];
  /** Pages about the whole host, listed under the sessions: #/ID/…. */
  hostViews?: View<{ path: string[] }>[];
  /** By the tool's name: shown in a conversation under each call of that tool. */
  toolCards?: Record<string, ComponentType<{ sessionId: string; call: ToolCall }>>;
  /** Under a prompt, and at the end of its turn. */
  messageActions?: ComponentType<MessageProps>[];
  /** Between the main conversation and its composer. */
  conversationCards?: ComponentType<{ sessionId: string }>[];
  /** Above a run's graph. */
  runDetails?: ComponentType<{ sessionId: string; runId: string }>[];
  /** In an opened node, above its prompt and output. */
  nodeDetails?: ComponentType<{ sessionId: string; runId: string; node: NodeFile }>[];
  /** In an opened instance, above its history. */
  instanceDetails?: ComponentType<{ sessionId: string; instance: InstanceView }>[];
}

export const features: Feature[] = [];

export function viewsOf<Kind extends "sessionViews" | "hostViews">(kind: Kind): NonNullable<Feature[Kind]> {
  const views = features.flatMap((feature): { order?: number }[] => feature[kind] ?? []);
  return views.sort((a, b) => (a.order ?? 50) - (b.order ?? 50)) as NonNullable<Feature[Kind]>;
}
