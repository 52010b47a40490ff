import type { Call } from "../../protocol/methods.ts";
import { readServeFile, resolveHome } from "../../protocol/serve-file.ts";
import { progress } from "./output.ts";

export interface PanelPage {
  directory: string;
  /** Left out: the directory's latest session, or else the start page. */
  sessionId?: string;
}

/** An address that signs one browser in. The nonce is in the fragment, which a browser sends to no server. */
export async function panelLink(call: Call, { directory, sessionId }: PanelPage): Promise<string> {
  const session =
    sessionId ?? (await call("session.list", { workdir: directory, own: true, limit: 1 })).sessions[0]?.id;
  const query = new URLSearchParams({ ...(!session && { directory }), ...(await call("panel.nonce")) });
  const { host } = new URL(readServeFile(resolveHome()).url);
  return `http://${host}/#/${session ? `s/${encodeURIComponent(session)}` : ""}?${query}`;
}

/** Uses a link of its own, so that the one that was printed still works. */
export async function openPanel(call: Call, page: PanelPage): Promise<void> {
  await openInBrowser(await panelLink(call, page));
}

export async function openInBrowser(url: string): Promise<void> {
  const { default: open } = await import("open");
  const app = process.env.BROWSER ? { name: process.env.BROWSER } : undefined;
  const failed = () => progress("No browser could be opened. Open the address yourself.", "yellow");
  await open(url, { app }).then((child) => child.on("error", failed), failed);
}
