import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { allTrusted, configFile, labSwitch, NODES, recordOf, useFencingController } from "./fence-support.ts";
import { type Started, until, useLab } from "./support/index.ts";

const lab = useLab({ timers: "short" });
const { startController } = useFencingController(lab);

async function startTrusting() {
  const controller = await startController(configFile(lab, [labSwitch(lab)], { failover: { silence: "50s" } }));
  await controller.waitFor("Leading");
  await allTrusted(lab);
  return controller;
}

/** Enough of them for the controller to have seen one, and to have acted on it. */
async function renewals(node: string) {
  const times = new Set<string>();
  const renewed = async () => (await lab.get("lease", node, "kube-node-lease"))!.spec.renewTime;
  await until(async () => times.add(await renewed()).size > 3, { what: `${node} to renew its Lease` });
}

async function expectNoFence(controller: Started) {
  expect(await Promise.all(lab.nodes.map((each) => each.isOn()))).toEqual([true, true, true]);
  expect((await recordOf(lab)).fences).toEqual([]);
  expect(controller.stdout).not.toContain("switching it off");
}

test("a node that returns midway is not fenced", async () => {
  const controller = await startTrusting();
  const node = lab.node("node-1");
  await node.cut();
  await controller.waitFor(/node-1.*overdue/);
  await node.notReady();
  await node.heal();
  await renewals(node.name);
  await node.ready();
  await expectNoFence(controller);
  // Only its return held the fence back, and no guard.
  expect(controller.stdout).not.toContain("FencingRefused");
});

// Last, since Kubernetes marks healthy nodes NotReady on and off for up to two minutes afterwards.
test("a 90 s API outage causes no fence", async () => {
  const controller = await startTrusting();
  await lab.stopApiServer();
  await sleep(90_000);
  await lab.startApiServer();
  await controller.waitFor(/No longer leading.*"Leading/s);
  await Promise.all(NODES.map(renewals));
  await Promise.all(lab.nodes.map((each) => each.ready()));
  await expectNoFence(controller);
}, 600_000);
