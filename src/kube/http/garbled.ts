import { ConnectionError } from "../errors.ts";

/** A success whose body is not what the API sends: cut short, or a login page. */
export function garbled(): ConnectionError {
  const message = "the answer was not the Kubernetes API's; check the server's address and any proxy or login portal";
  return new ConnectionError(message, "unknown", true);
}

export function parseJson<T>(text: string): T {
  try {
    return JSON.parse(text);
  } catch {
    throw garbled();
  }
}
