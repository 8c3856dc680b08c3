// A restore runs the top level again, which leaves its functions, all that they hold and the built-in objects as they
// were at the start. This notes how that is, so that saving can name any state which would be lost so.
((
  /** The top level's functions and other fixed objects, each with the keys that lead to it. @type {[string[], Function][]} */ functions,
  /** The names of the built-in globals that no script has replaced. @type {string[]} */ builtIn,
  /** Gives a closure's variables, as names with readers. A `#private` member has no reader.
   * @type {(closure: Function) => [string, (() => unknown)?][]} */ capturedBy,
  /** @type {{globals: () => string[], constants: Set<unknown>, bound: WeakMap<Function, unknown[]>}} */ { globals, constants, bound },
) => {
  const { getOwnPropertyDescriptor, getPrototypeOf, isExtensible, ownKeys } = Reflect;
  /** The kinds of object whose contents cannot be read without changing them, or at all. */
  const OPAQUE = /^\[object (Weak\w+|.*Iterator.*|\w*Generator|Promise|\w*ArrayBuffer|DataView)\]$/;
  const CHANGED_PROPERTY = "a property has changed in a function, a class, a built-in object or one that cannot be copied; keep that in a variable";

  /** @type {(what: string) => string} */
  const hidden = (what) => `only its own code can read ${what}; keep that in a variable, or in a plain property`;
  /** @type {(value: unknown) => boolean} */
  const isReference = (value) => Object(value) === value;
  /** @type {(value: any) => boolean} */
  const isNative = (value) => typeof value === "function" && !bound.has(value) && Function.prototype.toString.call(value).endsWith("[native code]\n}");
  /** @type {(value: unknown) => boolean} */
  const isWatched = (value) => isReference(value) && value !== globalThis && !constants.has(value) && !isNative(value);
  /** A subclass's prototype passes `instanceof`, and has no members. @type {(object: any) => unknown[]} */
  const membersOf = (object) => {
    try {
      return object instanceof Map ? [...object].flat() : object instanceof Set ? [...object] : object instanceof Date ? [object.getTime()] : [];
    } catch {
      return [];
    }
  };
  /** All that an object holds, one level down. @type {(object: any) => unknown[]} */
  const contents = (object) => {
    const all = [getPrototypeOf(object), isExtensible(object), ...membersOf(object)];
    for (const key of ownKeys(object)) {
      const { value, get, set } = getOwnPropertyDescriptor(object, key);
      all.push(key, value, get, set);
    }
    return all;
  };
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

  // There are about a thousand built-in properties, and each start and each save goes through them all.
  /** @type {Map<object, {name: string, count: number, keys: any[], values: unknown[], getters: [any, unknown][]}>} */
  const builtIns = new Map();
  const roots = [...functions];
  for (const name of builtIn) {
    if (name[0] === "_" || name === "globalThis") continue;
    for (const object of [globalThis[name], globalThis[name]?.prototype]) {
      if (!isReference(object)) continue;
      const [all, keys, values, getters] = [ownKeys(object), [], [], []];
      for (let at = 0; at < all.length; at++) {
        const key = all[at];
        const { value, get } = getOwnPropertyDescriptor(object, key);
        if (get) {
          getters.push([key, get]);
        } else {
          keys.push(key);
          values.push(value);
        }
        // Only a function that was written in a script has a line.
        const held = get ?? value;
        const isScripts = typeof held === "function" ? held.lineNumber !== undefined || bound.has(held) : typeof held === "object";
        if (isScripts && key !== "prototype" && isWatched(held)) roots.push([[name, String(key)], held]);
      }
      builtIns.set(object, { name, count: all.length, keys, values, getters });
    }
  }
  /** @type {() => string | undefined} */
  const changedBuiltIn = () => {
    for (const [object, { name, count, keys, values, getters }] of builtIns) {
      if (ownKeys(object).length !== count) return name;
      for (let at = 0; at < keys.length; at++) {
        if (object[keys[at]] !== values[at] && !Object.is(object[keys[at]], values[at])) return name;
      }
      for (const [key, get] of getters) if (getOwnPropertyDescriptor(object, key)?.get !== get) return name;
    }
  };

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

  /** @typedef {{label: string, before: unknown[], holds: unknown[], variables: [string, () => unknown, unknown][], unreadable?: string}} Noted */
  /** All that the functions can reach, by a property, a prototype or a closure. @type {Map<unknown, Noted>} */
  const noted = new Map();
  const prototypes = new Set();
  /** Each of those by a label that edits elsewhere leave alone: what leads to it, and a count. @type {Map<string, unknown>} */
  const labelled = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const [keys, root] of roots) {
    /** @type {[any, string][]} */
    const pending = [[root, ""]];
    for (const [next, variable] of pending) {
      if (noted.has(next) || !isWatched(next) || builtIns.has(next)) continue;
      const way = `${keys[0]} ${variable}`;
      counts.set(way, (counts.get(way) ?? 0) + 1);
      const [label, before] = [`${way} ${counts.get(way)}`, contents(next)];
      const captured = typeof next === "function" ? capturedBy(next) : [];
      const variables = captured.flatMap(([name, read]) => (read ? [[name, read, valueOf(read)]] : []));
      const [member] = captured.find(([, read]) => !read) ?? [];
      const kind = prototypes.has(next) ? undefined : OPAQUE.exec(Object.prototype.toString.call(next))?.[1];
      const holds = [...before.filter(isReference), ...(bound.get(next) ?? [])];
      noted.set(next, { label, before, holds, variables, unreadable: member ? `\`${member}\`` : kind && `its ${kind}` });
      labelled.set(label, next);
      prototypes.add(getPrototypeOf(next)).add(getOwnPropertyDescriptor(next, "prototype")?.value);
      for (const [name, , value] of variables) pending.push([value, name]);
      for (const value of holds) pending.push([value, variable]);
    }
  }
  const names = globals();

  /** Gives a name and the reason if state would be lost, and else the label of each object that a function holds.
   * A restore fills the objects in `refilled` again, so those may change.
   * @type {(refilled: Set<unknown>) => {loss?: string[], labels?: Map<unknown, string>}} */
  const inspect = (refilled) => {
    const labels = new Map();
    for (const [keys, root] of roots) {
      const lose = (/** @type {string} */ reason) => ({ loss: [keys.join("."), reason] });
      /** Each value, with the closure's variable that last led to it. @type {[unknown, string?][]} */
      const pending = [[root]];
      for (const [next, variable] of pending) {
        if (!noted.has(next) || labels.has(next)) continue;
        const { label, before, holds, variables, unreadable } = noted.get(next);
        labels.set(next, label);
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
    const changed = changedBuiltIn();
    if (changed) return { loss: [changed, CHANGED_PROPERTY] };
    const left = new Set(globals());
    const deleted = names.find((name) => !left.has(name));
    return deleted ? { loss: [deleted, "it has been deleted; set it to `undefined` instead"] } : { labels };
  };

  /** @type {(copy: object, own: unknown) => boolean} */
  const isCopyOf = (copy, own) => !differ(noted.get(own).before, contents(copy));

  return { paths, labelled, inspect, isCopyOf };
});
