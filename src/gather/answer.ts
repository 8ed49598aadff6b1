import { hasStatus } from "../kube/errors.ts";
import type { Slim } from "../model/kinds.ts";
import type { UnreadEvent } from "../view/backlog.ts";
import type { Query } from "../view/query.ts";

/** All that a query holds, or why that could not be read. */
export type Answer = Found | { query: Query; gap: string };

export interface Found {
  query: Query;
  items: Slim[];
  /** The rest of the items. */
  unread?: UnreadEvent[];
}

export const FORBIDDEN = "no right to read";
export const NOT_SERVED = "not served by this cluster";
export const FAILING = "the API server keeps failing";

export function gapOf(error: unknown): string {
  if (hasStatus(error, 403)) return FORBIDDEN;
  return hasStatus(error, 404) ? NOT_SERVED : FAILING;
}
