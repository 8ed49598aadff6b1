import { type Failure, renderAnnotations, renderSummary, withoutWorkflowCommands } from "../report/github.ts";
import { messageOf } from "../text/errors.ts";
import { oneLine } from "../text/escape.ts";
import { err } from "./terminal.ts";

export function isInGitHubActions(): boolean {
  return process.env.GITHUB_ACTIONS === "true";
}

/** Text for a person, made safe for the job's log if there is one. */
export function forJobLog(text: string): string {
  return isInGitHubActions() ? withoutWorkflowCommands(text) : text;
}

/** In GitHub Actions, annotates the step and adds to its summary. Standard output is left alone, and it never throws. */
export async function tellGitHub(failure: Failure): Promise<void> {
  if (!isInGitHubActions()) return;
  err.write(renderAnnotations(failure));
  const summary = process.env.GITHUB_STEP_SUMMARY;
  if (!summary) return;
  const { appendFile } = await import("node:fs/promises");
  await appendFile(summary, renderSummary(failure)).catch((error: unknown) => {
    err.line(`unstick: cannot write the job summary: ${oneLine(messageOf(error))}`);
  });
}
