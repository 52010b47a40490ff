// The parts of the SDK that the host uses, so that loading it on demand doesn't bring the rest.
export { client, RequestError } from "@agentclientprotocol/sdk";
