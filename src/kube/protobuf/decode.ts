import { PbfReader } from "pbf";
import { garbled } from "../http/garbled.ts";

/** The fields that are wanted of a message, by their names in JSON. Those of `...` belong to the message itself. */
export interface Message {
  readonly [name: string]: readonly [number: number, type: Type];
}

/** `[T]` is a list. */
export type Type = keyof typeof SCALARS | keyof typeof MAPS | Message | readonly [Type];

type Read = (reader: Reader) => unknown;
type Fields = Record<string, unknown>;

class Reader extends PbfReader {
  /** Making a reader takes longer than reading a small message. */
  over(bytes: Buffer): this {
    this.buf = bytes;
    this.length = bytes.length;
    this.pos = 0;
    this._valueStart = -1;
    return this;
  }

  /** Buffer is several times faster at this than the library. */
  override readString(): string {
    const length = this.readVarint();
    this.pos += length;
    return length === 0 ? "" : (this.buf as Buffer).toString(undefined, this.pos - length, this.pos);
  }
}

/** Protobuf carries every zero. `text`, `count` and `flag` leave theirs out, as JSON does; the others keep them. */
const SCALARS = {
  string: (reader: Reader): unknown => reader.readString(),
  text: (reader: Reader): unknown => reader.readString() || undefined,
  integer: (reader: Reader): unknown => reader.readVarint(true),
  count: (reader: Reader): unknown => reader.readVarint(true) || undefined,
  boolean: (reader: Reader): unknown => reader.readBoolean(),
  flag: (reader: Reader): unknown => reader.readBoolean() || undefined,
  time: (reader: Reader): unknown => readTime(reader, false),
  microTime: (reader: Reader): unknown => readTime(reader, true),
  quantity: (reader: Reader): unknown => readQuantity(reader).value,
  intOrString(reader: Reader): unknown {
    const { isString, integer, string } = readIntOrString(reader);
    return isString ? string : integer;
  },
};

/** The type of each map's values. */
const MAPS = { strings: "string", quantities: "quantity" } as const;

const readQuantity = nested({ value: [1, "string"] });
const readIntOrString = nested({ isString: [1, "boolean"], integer: [2, "integer"], string: [3, "string"] });

/** Makes what reads a message as the object that its JSON would be, less the fields that are not named. */
export function decoderOf<T = unknown>(message: Message): (bytes: Buffer) => T {
  const read = fieldsOf(message);
  const reader = new Reader(new Uint8Array());
  return (bytes) => {
    try {
      return read(reader.over(bytes), bytes.length) as T;
    } catch {
      throw garbled();
    }
  };
}

function fieldsOf(message: Message): (reader: Reader, end: number) => Fields {
  const setters: (Setter | undefined)[] = [];
  for (const [name, [number, type]] of Object.entries(message)) setters[number] = setterOf(name, type);
  return (reader, end) => {
    const fields: Fields = {};
    for (let number = reader.nextField(end); number !== 0; number = reader.nextField(end)) {
      setters[number]?.(fields, reader);
    }
    if (reader.pos !== end) throw new RangeError("a field runs past the end of its message");
    return fields;
  };
}

function nested(message: Message): (reader: Reader) => Fields {
  const read = fieldsOf(message);
  return (reader) => read(reader, reader.readVarint() + reader.pos);
}

type Setter = (fields: Fields, reader: Reader) => void;

function setterOf(name: string, type: Type): Setter {
  if (type === "strings" || type === "quantities") {
    const readEntry = nested({ key: [1, "string"], value: [2, MAPS[type]] });
    return (fields, reader) => {
      const { key = "", value = "" } = readEntry(reader);
      fields[name] ??= {};
      if (key !== "__proto__") (fields[name] as Fields)[key as string] = value;
    };
  }
  const read = readerOf(isList(type) ? type[0] : type);
  if (name === "...") return (fields, reader) => void Object.assign(fields, read(reader));
  if (isList(type)) {
    return (fields, reader) => {
      fields[name] ??= [];
      (fields[name] as unknown[]).push(read(reader));
    };
  }
  return (fields, reader) => {
    const value = read(reader);
    if (value !== undefined) fields[name] = value;
  };
}

function isList(type: Type): type is readonly [Type] {
  return Array.isArray(type);
}

function readerOf(type: Type): Read {
  return typeof type === "string" ? SCALARS[type as keyof typeof SCALARS] : nested(type as Message);
}

/** Writing a time out takes longer than reading the rest of its object, and many are the same. */
const times = new Map<number, string>();
const MOST_TIMES = 4096;

/** A time that was never set is an empty message. */
function readTime(reader: Reader, hasMicroseconds: boolean): string | undefined {
  const end = reader.readVarint() + reader.pos;
  let seconds: number | undefined;
  let nanoseconds = 0;
  for (let number = reader.nextField(end); number !== 0; number = reader.nextField(end)) {
    if (number === 1) seconds = reader.readVarint(true);
    else if (number === 2) nanoseconds = reader.readVarint(true);
  }
  if (seconds === undefined) return undefined;
  let time = times.get(seconds);
  if (time === undefined) {
    if (times.size >= MOST_TIMES) times.clear();
    time = new Date(seconds * 1000).toISOString().replace(".000", "");
    times.set(seconds, time);
  }
  return hasMicroseconds ? `${time.slice(0, -1)}.${String(Math.floor(nanoseconds / 1000)).padStart(6, "0")}Z` : time;
}
