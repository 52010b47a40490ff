import { useState } from "react";

/** A set of names, in the order in which they were turned on. */
export function useToggles(): [ReadonlySet<string>, (name: string) => void] {
  const [on, setOn] = useState<ReadonlySet<string>>(new Set());
  return [on, (name) => setOn(new Set(on.has(name) ? [...on].filter((each) => each !== name) : [...on, name]))];
}
