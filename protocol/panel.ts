// How a page signs in. A browser can't put a header on a WebSocket, so its credential goes as a second subprotocol.

/** POST a nonce as the bearer to get `{credential}`, or a credential to learn whether it still holds. */
export const SIGN_IN_PATH = "/sign-in";
export const PANEL_PROTOCOL = "rookery";
