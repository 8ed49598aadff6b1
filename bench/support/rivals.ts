import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Lab } from "../../lab/lab.ts";
import { type Command, run } from "../../lab/process.ts";

const CLIENT = "@kubernetes/client-node@1.4";
const CLIENT_HOME = fileURLToPath(new URL("../../node_modules/.cache/official-client", import.meta.url));
const CLIENT_SCRIPT = `
import { CoreV1Api, KubeConfig } from "@kubernetes/client-node";
const config = new KubeConfig();
config.loadFromDefault();
const api = config.makeApiClient(CoreV1Api);
const [pods, events] = await Promise.all([api.listPodForAllNamespaces(), api.listEventForAllNamespaces()]);
console.log(pods.items.length, events.items.length);
`;

const BARE_SCRIPT = `
const { clusters: [{ cluster }] } = JSON.parse(require("node:fs").readFileSync(process.env.KUBECONFIG, "utf8"));
const ca = Buffer.from(cluster["certificate-authority-data"], "base64");
require("node:https").get(cluster.server + "/version", { ca }, () => process.exit());
`;

/** The least that any Node program pays to hear from the lab's API server. */
export const BARE_REQUEST: Command = [process.execPath, "--input-type=commonjs", "-e", BARE_SCRIPT];

/** The official JavaScript client, listing pods and events. It is large, so only this benchmark installs it. */
async function officialClient(): Promise<Command> {
  const script = join(CLIENT_HOME, "list.mjs");
  if (!existsSync(script)) {
    mkdirSync(CLIENT_HOME, { recursive: true });
    await run(["npm", "install", "--prefix", CLIENT_HOME, "--ignore-scripts", "--silent", CLIENT]);
    writeFileSync(script, CLIENT_SCRIPT);
  }
  return [process.execPath, script];
}

function descheduler(lab: Lab): Command | undefined {
  if (!process.env.PATH?.split(delimiter).some((dir) => existsSync(join(dir, "descheduler")))) return undefined;
  const pluginConfig = [{ name: "PodLifeTime", args: { maxPodLifeTimeSeconds: 1, states: ["Pending"] } }];
  const profiles = [{ name: "stuck", pluginConfig, plugins: { deschedule: { enabled: ["PodLifeTime"] } } }];
  const policy = join(lab.dir, "descheduler.json");
  writeFileSync(policy, JSON.stringify({ apiVersion: "descheduler/v1alpha2", kind: "DeschedulerPolicy", profiles }));
  const once = ["--dry-run", "--disable-metrics", "--bind-address=127.0.0.1"];
  return ["descheduler", ...once, `--kubeconfig=${lab.kubeconfig}`, `--policy-config-file=${policy}`];
}

/** The other tools' nearest equivalents of `unstick why -A`. */
export async function rivals(lab: Lab): Promise<Record<string, Command>> {
  const dryRun = descheduler(lab);
  if (!dryRun) console.log("descheduler is not on the PATH, so it is left out.");
  return {
    [`${CLIENT}, listing pods and events`]: await officialClient(),
    ...(dryRun && { "descheduler, one dry run of PodLifeTime": dryRun }),
  };
}
