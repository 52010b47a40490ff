import { Network } from "lucide-react";
import { lazy } from "react";
import { ANY_POOL } from "../../../../protocol/enums.ts";
import type { InstanceView } from "../../../../protocol/views.ts";
import type { Feature } from "../../lib/features.ts";
import { href } from "../../lib/route.ts";

const Workers = lazy(() => import("./Workers.tsx").then(({ Workers }) => ({ default: Workers })));

function Whereabouts({ instance: { pool, worker } }: { instance: InstanceView }) {
  if (!pool) return null;
  const where = pool === ANY_POOL ? "" : ` in the pool ${pool}`;
  return (
    <small className="line muted">
      <Network size={13} aria-hidden />
      <a className="clip" href={href({ view: "workers" })}>
        {worker ? `On ${worker}${where}` : `For a worker${where}`}
      </a>
    </small>
  );
}

export const feature: Feature = {
  hostViews: [{ id: "workers", title: "Workers", icon: Network, order: 30, component: Workers }],
  instanceDetails: [Whereabouts],
};
