import { RookeryError, type Wording, worded } from "../../protocol/errors.ts";
import type { Problem } from "../../protocol/validate.ts";
import { type Document, refuseIn } from "./document.ts";

const MAX_NOTICES = 20;

interface Findings {
  document: Document;
  problems: Problem[];
  notices: string[];
}

/** Collects the problems at one location in a file, so that all are reported together. */
export class Diagnostics {
  readonly #findings: Findings;
  readonly #path: Problem["path"];

  private constructor(findings: Findings, path: Problem["path"]) {
    this.#findings = findings;
    this.#path = path;
  }

  /** Runs `read` from the top of a document, and throws one refusal if it found problems. */
  static async checking<Value>(document: Document, notices: string[], read: (top: Diagnostics) => Promise<Value>) {
    const findings: Findings = { document, problems: [], notices };
    const value = await read(new Diagnostics(findings, []));
    return findings.problems.length ? refuseIn(document, findings.problems) : value;
  }

  /** `file:line:column` */
  get location(): string {
    return this.#findings.document.locate(this.#path);
  }

  at(...steps: Problem["path"]): Diagnostics {
    return new Diagnostics(this.#findings, [...this.#path, ...steps]);
  }

  problem(message: Wording): undefined {
    const { problems } = this.#findings;
    problems.push({ path: this.#path, message: worded(message, problems.length) });
  }

  notice(message: string): void {
    const { notices } = this.#findings;
    if (notices.length < MAX_NOTICES) notices.push(`${this.location}: ${message}`);
  }

  /** A refusal from `step` becomes a problem here. A missing model connection is not the file's fault. */
  async attempt<Value>(step: () => Value | Promise<Value>): Promise<Value | undefined> {
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof RookeryError) || error.kind === "model_not_available") throw error;
      for (const problem of error.problems) this.problem(problem);
      return undefined;
    }
  }
}
