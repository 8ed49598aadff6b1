import fc from "fast-check";
import { PbfWriter } from "pbf";
import { expect, test } from "vitest";
import { ProtobufListParser } from "../../src/kube/protobuf/answers.ts";
import { decoderOf } from "../../src/kube/protobuf/decode.ts";
import { inTurn, json, PODS, type Reply, served } from "./servers.ts";

type Field = [number: number, value: string | number | Field[]];

function encode(fields: Field[]): Buffer {
  const writer = new PbfWriter();
  for (const [number, value] of fields) {
    if (typeof value === "number") writer.writeVarintField(number, value);
    else writer.writeBytesField(number, typeof value === "string" ? Buffer.from(value) : encode(value));
  }
  return Buffer.from(writer.finish());
}

function answer(object: Field[]) {
  const fields: Field[] = [
    [1, [[2, "PodList"]]],
    [2, object],
    [3, ""],
    [4, ""],
  ];
  return Buffer.concat([Buffer.from("k8s\0"), encode(fields)]);
}

function listOf(names: string[], token = "") {
  const metadata: Field[] = [
    [2, "7"],
    [3, token],
  ];
  return answer([[1, metadata], ...names.map((name): Field => [2, [[1, name]]])]);
}

const fromProtobuf = decoderOf<{ name: string }>({ name: [1, "string"] });
const reply =
  (bytes: Buffer, code = 200): Reply =>
  (response) =>
    response.writeHead(code, { "content-type": "application/vnd.kubernetes.protobuf" }).end(bytes);

function parse(bytes: Buffer, sizes = [5]) {
  const names: string[] = [];
  const parser = new ProtobufListParser((item) => names.push(fromProtobuf(item).name));
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const size = sizes[turn % sizes.length]!;
    parser.write(bytes.subarray(at, at + size));
    at += size;
  }
  return { ...parser.end(), names };
}

test("reads a list wherever its chunks are cut", () => {
  const name = fc.string({ unit: "grapheme", maxLength: 200, size: "max" });
  const sizes = fc.array(fc.integer({ min: 1, max: 600 }), { minLength: 1 });
  fc.assert(
    fc.property(fc.array(name), sizes, (names, cuts) => {
      expect(parse(listOf(names), cuts)).toEqual({ metadata: { resourceVersion: "7" }, names });
    }),
    { seed: 1, numRuns: 200 },
  );
});

test("reads a long list of long and short items", () => {
  const names = fc.sample(fc.oneof(fc.string({ unit: "binary", maxLength: 3 }), fc.constant("é".repeat(30_000))), {
    seed: 1,
    numRuns: 100,
  });
  const words = fc.sample(fc.string({ unit: fc.constantFrom("a", "b", "Ã", "©", "é"), maxLength: 6 }), {
    seed: 1,
    numRuns: 30_000,
  });
  expect(parse(listOf([...names, ...words]), [4096, 1, 50_001]).names).toEqual([...names, ...words]);
});

test("no list that is cut short passes for a whole one", () => {
  const bytes = listOf(["one", "two"]);
  const trailer = 4;
  for (let length = 0; length < bytes.length - trailer; length++) {
    expect(() => parse(bytes.subarray(0, length)), `${length}`).toThrow("not the Kubernetes API's");
  }
});

test("any bytes are read, or refused in words", () => {
  const readers = [fromProtobuf, (bytes: Buffer) => parse(Buffer.concat([Buffer.from("k8s\0"), bytes]))];
  fc.assert(
    fc.property(fc.uint8Array({ maxLength: 60 }), fc.constantFrom(...readers), (bytes, read) => {
      try {
        read(Buffer.from(bytes));
      } catch (error) {
        expect(String(error)).toContain("not the Kubernetes API's");
      }
    }),
    { seed: 1, numRuns: 1000 },
  );
  expect(() => fromProtobuf(encode([[1, "name"]]).subarray(0, 4))).toThrow("not the Kubernetes API's");
});

async function namesFrom(...replies: Reply[]) {
  const { client, requests } = await served(inTurn(...replies));
  const names: string[] = [];
  await client.list<{ name: string }>(PODS, {
    onProtobuf: (item) => names.push(fromProtobuf(item).name),
    onItem: ({ name }) => names.push(name),
    onRestart: () => names.splice(0),
  });
  return { names, tokens: requests.map(({ query }) => query.continue) };
}

test("a server may answer each page in either form", async () => {
  const pages = [reply(listOf(["one"], "next")), json({ metadata: {}, items: [{ name: "two" }] })];
  expect(await namesFrom(...pages)).toEqual({ names: ["one", "two"], tokens: [undefined, "next"] });
});

test("a list that breaks off starts again", async () => {
  const whole = listOf(["one", "two"]);
  expect((await namesFrom(reply(whole.subarray(0, -6)), reply(whole))).names).toEqual(["one", "two"]);
});

test("a Status in protobuf is an error in the server's words", async () => {
  const status = answer([
    [3, "pods is forbidden"],
    [4, "Forbidden"],
    [6, 403],
  ]);
  await expect(namesFrom(reply(status, 403))).rejects.toMatchObject({ code: 403, message: "pods is forbidden" });
});
