import type { SessionUpdate } from "@agentclientprotocol/sdk";

/** A prompt that ends this soon after a steer may have been ended by it. */
const JUST_AFTER_MS = 1000;
/** How long to listen on after such a prompt, if the agent has spoken since the steer. */
const GRACE_MS = 250;
/** How long a model may take to begin its answer to a steer. */
const FIRST_WORD_MS = 30_000;
/** Work outside a prompt has no end that we are told of, so silence has to do. */
const QUIET_MS = 5000;

const WORK = new Set(["agent_message_chunk", "agent_thought_chunk", "tool_call", "tool_call_update", "plan"]);

/** Tells whether an agent that was steered may still be working, though it has answered the prompt. */
export class AfterSteer {
  #steer: { sentAt: number; deliveredAt: number; startedTurn: boolean } | undefined;
  #heardAt = 0;

  heard({ sessionUpdate }: SessionUpdate): void {
    if (WORK.has(sessionUpdate)) this.#heardAt = performance.now();
  }

  /** `startedTurn`: the agent says that it answers in a turn of its own. */
  delivered(sentAt: number, startedTurn: boolean): void {
    this.#steer = { sentAt, deliveredAt: performance.now(), startedTurn };
  }

  mayBeWorking(promptEndedAt: number, hasOpenCalls: boolean): boolean {
    if (!this.#steer) return false;
    const { sentAt, deliveredAt, startedTurn } = this.#steer;
    const now = performance.now();
    if (this.#heardAt > promptEndedAt) return hasOpenCalls || now - this.#heardAt < QUIET_MS;
    const isJustAfter = promptEndedAt - deliveredAt < JUST_AFTER_MS;
    if (!isJustAfter && !startedTurn) return false;
    if (this.#heardAt < (startedTurn ? deliveredAt : sentAt)) return now - promptEndedAt < FIRST_WORD_MS;
    return now - promptEndedAt < (startedTurn || hasOpenCalls ? QUIET_MS : GRACE_MS);
  }
}
