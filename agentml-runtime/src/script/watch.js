// A restore runs the top level again, which leaves its functions, all that they hold and the built-in objects as they
// were at the start. This notes how that is, so that saving can name any state which would be lost so.
((
  /** The top level's functions, each with the keys that lead to it. @type {[string[], Function][]} */ functions,
  /** @type {Set<string>} */ builtIn,
  /** Gives a closure's variables, as names with readers. A `#private` member has no reader.
   * @type {(closure: Function) => [string, (() => unknown)?][]} */ capturedBy,
  /** @type {{globals: () => string[], constants: Set<unknown>, bound: WeakMap<Function, unknown[]>}} */ { globals, constants, bound },
) => {
  const { getOwnPropertyDescriptor, getPrototypeOf, isExtensible, ownKeys } = Reflect;
  /** The kinds of object whose contents cannot be read without changing them, or at all. */
  const OPAQUE = /^\[object (Weak\w+|.*Iterator.*|\w*Generator|Promise|\w*ArrayBuffer|DataView)\]$/;
  const CHANGED_PROPERTY = "a property of a function, a class or a built-in object has changed; keep that in a variable";

  /** @type {(what: string) => string} */
  const hidden = (what) => `only its own code can read ${what}; keep that in a variable, or in a plain property`;
  /** @type {(value: unknown) => boolean} */
  const isReference = (value) => Object(value) === value;
  /** @type {(value: any) => boolean} */
  const isNative = (value) => typeof value === "function" && !bound.has(value) && Function.prototype.toString.call(value).endsWith("[native code]\n}");
  /** @type {(value: unknown) => boolean} */
  const isWatched = (value) => isReference(value) && value !== globalThis && !constants.has(value) && !isNative(value);
  /** @type {(object: any) => unknown[]} */
  const membersOf = (object) => (object instanceof Map ? [...object].flat() : object instanceof Set ? [...object] : object instanceof Date ? [object.getTime()] : []);
  /** @type {(object: any, keys: any[]) => unknown[]} */
  const properties = (object, keys) => {
    const all = [];
    for (const key of keys) {
      const { value, get, set } = getOwnPropertyDescriptor(object, key);
      all.push(key, value, get, set);
    }
    return all;
  };
  /** All that an object holds, one level down. @type {(object: any) => unknown[]} */
  const contents = (object) => [getPrototypeOf(object), isExtensible(object), ...membersOf(object), ...properties(object, ownKeys(object))];
  /** @type {(before: unknown[], now: unknown[]) => boolean} */
  const differ = (before, now) => before.length !== now.length || before.some((item, at) => !Object.is(item, now[at]));
  /** A variable whose declaration was never reached has no value. @type {(read: () => unknown) => unknown} */
  const valueOf = (read) => {
    try {
      return read();
    } catch {
      return undefined;
    }
  };

  // What a script adds to a built-in object is enumerable, and what that comes with is not.
  /** @type {Map<object, [string, unknown[]]>} */
  const builtIns = new Map();
  const roots = [...functions];
  for (const name of builtIn) {
    if (name[0] === "_" || name === "globalThis") continue;
    for (const object of [globalThis[name], globalThis[name]?.prototype].filter(isReference)) {
      builtIns.set(object, [name, properties(object, Object.keys(object))]);
      for (const key of Object.keys(object)) roots.push([[name, key], getOwnPropertyDescriptor(object, key).value]);
    }
  }

  /** What the functions hold in properties, each with the JSON of the keys that lead to it. @type {Map<unknown, string>} */
  const paths = new Map();
  for (const root of roots) {
    const pending = [root];
    for (const [path, next] of pending) {
      if (!isWatched(next) || paths.has(next)) continue;
      paths.set(next, JSON.stringify(path));
      for (const key of ownKeys(next)) {
        const { value, get, set } = getOwnPropertyDescriptor(next, key);
        pending.push([[...path, String(key)], value], [[...path, `get ${String(key)}`], get], [[...path, `set ${String(key)}`], set]);
      }
      [...membersOf(next), ...(bound.get(next) ?? [])].forEach((item, at) => pending.push([[...path, `#${at}`], item]));
    }
  }

  /** @typedef {{at: number, before: unknown[], holds: unknown[], variables: [string, () => unknown, unknown][], unreadable?: string}} Noted */
  /** All that the functions can reach, by a property, a prototype or a closure. @type {Map<unknown, Noted>} */
  const noted = new Map();
  const prototypes = new Set();
  const reached = new Set(roots.map(([, value]) => value));
  for (const next of reached) {
    if (!isWatched(next) || builtIns.has(next)) continue;
    const before = contents(next);
    const captured = typeof next === "function" ? capturedBy(next) : [];
    const variables = captured.flatMap(([name, read]) => (read ? [[name, read, valueOf(read)]] : []));
    const [member] = captured.find(([, read]) => !read) ?? [];
    const kind = prototypes.has(next) ? undefined : OPAQUE.exec(Object.prototype.toString.call(next))?.[1];
    const holds = [...before.filter(isReference), ...(bound.get(next) ?? [])];
    noted.set(next, { at: noted.size, before, holds, variables, unreadable: member ? `\`${member}\`` : kind && `its ${kind}` });
    prototypes.add(getPrototypeOf(next)).add(getOwnPropertyDescriptor(next, "prototype")?.value);
    for (const value of [...holds, ...variables.map(([, , value]) => value)]) reached.add(value);
  }
  const inOrder = [...noted];
  const names = globals();

  /** Gives a name and the reason if state would be lost, and else the number of each object that a function holds.
   * A restore fills the objects in `refilled` again, so those may change.
   * @type {(refilled: Set<unknown>) => {loss?: string[], numbers?: Map<unknown, number>}} */
  const inspect = (refilled) => {
    const numbers = new Map();
    for (const [keys, root] of roots) {
      const lose = (/** @type {string} */ reason) => ({ loss: [keys.join("."), reason] });
      /** Each value, with the closure's variable that last led to it. @type {[unknown, string?][]} */
      const pending = [[root]];
      for (const [next, variable] of pending) {
        if (!noted.has(next) || numbers.has(next)) continue;
        const { at, before, holds, variables, unreadable } = noted.get(next);
        numbers.set(next, at);
        if (refilled.has(next)) continue;
        if (unreadable) return lose(hidden(unreadable));
        if (differ(before, contents(next))) return lose(variable ? hidden(`\`${variable}\`, which has changed`) : CHANGED_PROPERTY);
        for (const [name, read, value] of variables) {
          if (!Object.is(value, valueOf(read))) return lose(hidden(`\`${name}\`, which has changed`));
          pending.push([value, name]);
        }
        for (const value of holds) pending.push([value, variable]);
      }
    }
    for (const [object, [name, before]] of builtIns) {
      const keys = Object.keys(object);
      if ((keys.length || before.length) && differ(before, properties(object, keys))) return { loss: [name, CHANGED_PROPERTY] };
    }
    const left = new Set(globals());
    const deleted = names.find((name) => !left.has(name));
    return deleted ? { loss: [deleted, "it has been deleted; set it to `undefined` instead"] } : { numbers };
  };

  /** The object with that number in place of its restored copy, unless an edit has made them differ.
   * @type {(at: number, copy: object) => unknown} */
  const rejoin = (at, copy) => {
    const [own, { before } = {}] = inOrder[at] ?? [];
    return before && !differ(before, contents(copy)) ? own : copy;
  };

  return { paths, inspect, rejoin };
});
