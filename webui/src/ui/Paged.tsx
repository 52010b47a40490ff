import { type ReactNode, useState } from "react";
import { Button } from "./Button.tsx";

interface Props<Item> {
  items: Item[];
  size?: number;
  children(item: Item, index: number): ReactNode;
}

/** The start of a list, and a button for more of it. */
export function Paged<Item>({ items, size = 20, children }: Props<Item>) {
  const [shown, setShown] = useState(size);
  return (
    <>
      {items.slice(0, shown).map(children)}
      {items.length > shown && (
        <Button className="centred" onClick={() => setShown(shown + size)}>
          Show more ({items.length - shown} left)
        </Button>
      )}
    </>
  );
}
