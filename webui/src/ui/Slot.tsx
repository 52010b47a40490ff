import type { ComponentProps, ComponentType } from "react";
import { type Feature, features } from "../lib/features.ts";
import { Boundary } from "./States.tsx";

type SlotName = "messageActions" | "conversationCards" | "runDetails" | "nodeDetails" | "instanceDetails";
type PropsOf<Name extends SlotName> = ComponentProps<NonNullable<Feature[Name]>[number]>;

/** All that the features have for one place. */
export function Slot<Name extends SlotName>({ name, props }: { name: Name; props: PropsOf<Name> }) {
  return features
    .flatMap((feature) => (feature[name] ?? []) as ComponentType<object>[])
    .map((Part, i) => (
      <Boundary key={i}>
        <Part {...(props as object)} />
      </Boundary>
    ));
}
