import { plural } from "../../../../protocol/format/text.ts";
import { call } from "../../lib/connection.ts";
import { revealed } from "../../lib/format.ts";
import { useQuery } from "../../lib/query.ts";
import { Button } from "../../ui/Button.tsx";
import { Fold } from "../../ui/Fold.tsx";

export function Grants({ sessionId }: { sessionId: string }) {
  const session = { session_key: sessionId };
  const grants = useQuery("grants.list", session, { sessionId, on: ({ type }) => !type.endsWith(".delta") }).data
    ?.grants;
  if (!grants?.length) return null;
  return (
    <Fold summary={`${plural(grants.length, "grant")} in this session`}>
      {grants.map(({ id, description }) => (
        <div key={id} className="line">
          <span className="verbatim grow">Allows {revealed(description)}</span>
          <Button action={() => call("grants.revoke", { ...session, id })}>Revoke</Button>
        </div>
      ))}
    </Fold>
  );
}
