import type { AgentContext, SessionUpdate } from "@agentclientprotocol/sdk";

type Chunk = "agent_message_chunk" | "agent_thought_chunk" | "user_message_chunk";

interface Text {
  sessionId: string;
  kind: Chunk;
  text: string;
}

/** Sends updates in order. Text that piles up behind a slow reader goes out as one chunk. */
export class Outbox {
  readonly #editor: AgentContext;
  #tail: Promise<void> = Promise.resolve();
  #growing: Text | undefined;

  constructor(editor: AgentContext) {
    this.#editor = editor;
  }

  /** A function is called when its turn comes, and all that follows waits for it. */
  send(sessionId: string, update: SessionUpdate | (() => SessionUpdate | Promise<SessionUpdate>)): void {
    this.#growing = undefined;
    this.#tail = this.#tail
      .then(async () => {
        const ready = typeof update === "function" ? await update() : update;
        await this.#editor.notify("session/update", { sessionId, update: ready });
      })
      // The editor has gone, and this process is about to.
      .catch(() => {});
  }

  say(sessionId: string, kind: Chunk, text: string): void {
    if (!text) return;
    if (this.#growing?.sessionId === sessionId && this.#growing.kind === kind) {
      this.#growing.text += text;
      return;
    }
    const chunk = { sessionId, kind, text };
    this.send(sessionId, () => {
      if (this.#growing === chunk) this.#growing = undefined;
      return { sessionUpdate: kind, content: { type: "text", text: chunk.text } };
    });
    this.#growing = chunk;
  }

  /** Resolves once all that was given so far has been written. */
  sent(): Promise<void> {
    return this.#tail;
  }
}
