import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { connectionError, fault } from "./failures.ts";

export interface Exchange {
  options: https.RequestOptions;
  body?: string;
  /** Names the server in errors. */
  where: string;
  signals: AbortSignal[];
  /** Limits on getting a connection, on hearing nothing over it, and on the whole. */
  connectMs: number;
  silenceMs: number;
  totalMs?: number;
  /** A body that only trickles is read this often, and not as each piece comes. */
  restMs?: number;
  /** The headers have come. Returns what takes the body. What either throws fails the exchange unchanged. */
  onResponse(response: http.IncomingMessage, sentAt: number): (chunk: Buffer) => void;
}

/** What would have been held up in one rest, at most. Any socket's buffers take that. */
const TRICKLE_BYTES = 48 * 1024;
/** Time to read what has gathered. */
const DRAIN_MS = 20;

const established = new WeakSet<Socket>();

/**
 * One HTTP request, resolved when the whole answer has come. Nothing is written before the connection is
 * established, so that a failure knows for certain whether the request left.
 */
export function exchange(job: Exchange): Promise<void> {
  return new Promise((resolve, reject) => {
    for (const signal of job.signals) signal.throwIfAborted();
    const secure = job.options.protocol === "https:";
    const request = (secure ? https : http).request(job.options);
    let sentAt: number | undefined;
    let over = false;

    const finish = (): void => {
      over = true;
      clearTimeout(quiet);
      clearTimeout(total);
      for (const signal of job.signals) signal.removeEventListener("abort", abort);
    };
    const fail = (error: unknown): void => {
      if (over) return;
      finish();
      request.destroy();
      reject(error);
    };
    const broke = (error: Error): void => fail(connectionError(error, job.where, sentAt !== undefined));
    const abort = (event: Event): void => fail((event.target as AbortSignal).reason);
    const timeOut = (): void => broke(fault("ETIMEDOUT", "timed out"));
    const guarded = (step: () => void): void => {
      try {
        if (!over) step();
      } catch (error) {
        fail(error);
      }
    };

    let quiet = setTimeout(timeOut, job.connectMs);
    const total = job.totalMs === undefined ? undefined : setTimeout(timeOut, job.totalMs);
    for (const signal of job.signals) signal.addEventListener("abort", abort);

    const send = (socket: Socket): void => {
      if (over) return;
      established.add(socket);
      clearTimeout(quiet);
      quiet = setTimeout(timeOut, job.silenceMs);
      sentAt = performance.now();
      // Given a string, Node would encode the headers along with it, and garble what is not ASCII.
      request.end(job.body && Buffer.from(job.body));
    };

    request.on("error", broke);
    // Else the proxy's refusal would be replayed as if it were the API server's.
    request.on("proxyConnect", ({ statusCode }: { statusCode: number }) => {
      const code = statusCode === 403 || statusCode === 407 ? "EPROXYAUTH" : "EPROXY";
      if (secure && statusCode !== 200) broke(fault(code, `the proxy answered ${statusCode}`));
    });
    request.on("socket", (socket) => {
      if (established.has(socket) || !(secure || socket.connecting)) send(socket);
      else socket.once(secure ? "secureConnect" : "connect", () => send(socket));
    });
    request.on("response", (response) => {
      response.on("error", broke);
      guarded(() => {
        quiet.refresh();
        const take = job.onResponse(response, sentAt ?? 0);
        const body: Readable = response.headers["content-encoding"] === "gzip" ? response.pipe(gunzip()) : response;
        body.on("error", broke);
        body.on("data", (chunk: Buffer) =>
          guarded(() => {
            take(chunk);
            quiet.refresh();
          }),
        );
        if (job.restMs) restBetween(body, job.restMs);
        body.on("end", () => {
          finish();
          resolve();
        });
      });
    });
  });
}

/** Each waking costs more than reading a small piece. A busy body is not held up, or its server would give up on us. */
function restBetween(body: Readable, restMs: number): void {
  let bytes = 0;
  let timer: NodeJS.Timeout | undefined;
  const rest = (): void => {
    const isBusy = bytes > TRICKLE_BYTES;
    bytes = 0;
    if (!isBusy) body.pause();
    if (!body.destroyed) timer = setTimeout(wake, restMs);
  };
  const wake = (): void => {
    timer = undefined;
    body.resume();
  };
  body.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    // However busy the process, the socket gets its turn before the next rest.
    timer ??= setTimeout(() => setImmediate(rest), DRAIN_MS);
  });
  body.on("close", () => clearTimeout(timer));
}

function gunzip(): ReturnType<typeof createGunzip> {
  return createGunzip({ chunkSize: 64 * 1024 });
}
