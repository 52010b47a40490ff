import {
  closeSync,
  fdatasyncSync,
  fsyncSync,
  mkdirSync,
  openSync,
  realpathSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";

/** Where everything of one host lives on disk. */
export class Home {
  readonly root: string;
  readonly sessions: string;
  /** What is here belongs to nothing, and is about to be deleted. */
  readonly trash: string;
  readonly #state: string;

  /** A worker keeps its files in `state`, a folder of its own below the home that it shares. */
  constructor(root: string, state = root) {
    mkdirSync(join(state, "sessions"), { recursive: true, mode: 0o700 });
    this.root = realpathSync(root);
    this.#state = realpathSync(state);
    this.sessions = this.file("sessions");
    this.trash = this.file("trash");
  }

  file(name: string): string {
    return join(this.#state, name);
  }

  session(id: string): string {
    return join(this.sessions, id);
  }

  journal(sessionId: string): string {
    return join(this.sessions, sessionId, "journal.jsonl");
  }

  records(sessionId: string): string {
    return join(this.sessions, sessionId, "records");
  }
}

/** Makes a new or renamed name in this directory survive a power cut. */
export function syncDirectory(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Replaces a file whole or not at all. Only its owner can read it. */
export function writeDurably(path: string, content: string | Uint8Array): void {
  const draft = `${path}.new`;
  const descriptor = openSync(draft, "w", 0o600);
  try {
    writeFileSync(descriptor, content);
    fdatasyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
  renameSync(draft, path);
  syncDirectory(dirname(path));
}
