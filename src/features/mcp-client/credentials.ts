// What the SDK needs to keep in order to sign in to a server by OAuth, and to stay signed in.
import type {
  OAuthClientProvider,
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import type { McpServerConfig } from "../../../protocol/config.ts";
import { Registry } from "../../../records/registry.ts";
import type { Services } from "../../core/session/services.ts";

export interface Login {
  redirectUrl: string;
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
  discovery?: OAuthDiscoveryState;
}

const registries = new WeakMap<Services, Registry<Login>>();

/** By a server's address, so that a project can't get at another server's tokens by taking its name. */
export const loginsOf = (services: Services) =>
  registries.getOrInsertComputed(
    services,
    () => new Registry(services.home.file("mcp-logins.json"), (notice) => services.log.warn(notice)),
  );

interface Keeping {
  load(): Login | undefined;
  save(login: Login): void;
  /** Sends the user to the page where they agree. */
  redirect(url: URL): void;
}

export function oauthProvider(oauth: McpServerConfig["oauth"], { load, save, redirect }: Keeping): OAuthClientProvider {
  let verifier = "";
  let lastGiven: StoredOAuthTokens | undefined;
  const change = (part: Partial<Login>) => {
    const login = load();
    // Without one, the user has signed out meanwhile.
    if (login) save({ ...login, ...part });
  };
  const redirectUrl = load()?.redirectUrl ?? "";
  return {
    redirectUrl,
    clientMetadata: {
      client_name: "Rookery",
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: oauth?.clientSecret ? undefined : "none",
      scope: oauth?.scope,
    },
    clientInformation: () =>
      load()?.client ??
      (oauth?.clientId ? { client_id: oauth.clientId, client_secret: oauth.clientSecret } : undefined),
    saveClientInformation: (client) => change({ client }),
    tokens() {
      lastGiven = load()?.tokens;
      return lastGiven;
    },
    saveTokens: (tokens) => change({ tokens }),
    discoveryState: () => load()?.discovery,
    saveDiscoveryState: (discovery) => change({ discovery }),
    codeVerifier: () => verifier,
    saveCodeVerifier(value) {
      verifier = value;
    },
    redirectToAuthorization: redirect,
    invalidateCredentials(what) {
      if (what === "client" || what === "all") change({ client: undefined });
      if (what === "discovery" || what === "all") change({ discovery: undefined });
      // Another session may have renewed them, which is why these were refused.
      if ((what === "tokens" || what === "all") && load()?.tokens === lastGiven) change({ tokens: undefined });
    },
  };
}
