// A restore runs the top level again, which leaves its functions and the built-in objects as they were at the start.
// This notes how that is. It gives the objects that they hold, each with its path, and a function that names any
// state which would be lost so, with the reason.
((
  /** The top level's functions, each with the keys that lead to it. @type {[string[], Function][]} */ functions,
  /** @type {Set<string>} */ builtIn,
  /** The source of each function that hides state, with that state's name. @type {string[][]} */ hiding,
  /** @type {{globals: () => string[], constants: Set<unknown>, bound: WeakMap<Function, unknown[]>}} */ { globals, constants, bound },
) => {
  /** @type {(value: unknown) => boolean} */
  const isReference = (value) => Object(value) === value;
  /** All that an object holds, one level down. @type {(object: any, keys: any[]) => unknown[]} */
  const contents = (object, keys) => {
    const all = object instanceof Map ? [...object].flat() : object instanceof Set ? [...object] : [];
    if (object instanceof Date) all.push(object.getTime());
    for (const key of keys) {
      const { value, get, set } = Object.getOwnPropertyDescriptor(object, key);
      all.push(key, value, get, set);
    }
    return all;
  };

  /** @type {Map<unknown, [string, unknown[]]>} */
  const owned = new Map();
  /** @type {string[] | undefined} */
  let hidden;
  /** @type {[unknown, string][]} */
  const paths = [];
  /** @type {(keys: string[], value: any) => void} */
  const own = (keys, value) => {
    const [name, pending] = [keys.join("."), [[keys, value]]];
    for (const [path, next] of pending) {
      if (!isReference(next) || next === globalThis || owned.has(next) || constants.has(next)) continue;
      if (typeof next === "function" && !bound.has(next)) {
        const source = Function.prototype.toString.call(next);
        if (source.endsWith("[native code]\n}")) continue;
        const [, state] = hiding.find(([text]) => text.endsWith(source)) ?? [];
        if (state) hidden ??= [name, `only its own code can read \`${state}\`; keep that in a variable, or in a plain property`];
      }
      const ownKeys = Reflect.ownKeys(next);
      owned.set(next, [name, contents(next, ownKeys)]);
      paths.push([next, JSON.stringify(path)]);
      for (const key of ownKeys) {
        const { value, get, set } = Object.getOwnPropertyDescriptor(next, key);
        pending.push([[...path, String(key)], value], [[...path, `get ${String(key)}`], get], [[...path, `set ${String(key)}`], set]);
      }
      [...contents(next, []), ...(bound.get(next) ?? [])].forEach((item, at) => pending.push([[...path, `#${at}`], item]));
    }
  };
  for (const [keys, value] of functions) own(keys, value);

  // What a script adds to a built-in object is enumerable, and what that comes with is not.
  /** @type {[string, object, unknown[]][]} */
  const builtIns = [];
  for (const name of builtIn) {
    if (name[0] === "_" || name === "globalThis") continue;
    for (const object of [globalThis[name], globalThis[name]?.prototype].filter(isReference)) {
      const added = contents(object, Object.keys(object));
      builtIns.push([name, object, added]);
      for (const key of Object.keys(object)) own([name, key], Object.getOwnPropertyDescriptor(object, key).value);
    }
  }
  const names = globals();

  /** @type {(before: unknown[], now: unknown[]) => boolean} */
  const differ = (before, now) => before.length !== now.length || before.some((item, at) => !Object.is(item, now[at]));
  /** @type {() => string[] | undefined} */
  const findLoss = () => {
    if (hidden) return hidden;
    const changed = "a property of a function, a class or a built-in object has changed; keep that in a variable";
    for (const [object, [name, before]] of owned) {
      if (differ(before, contents(object, Reflect.ownKeys(object)))) return [name, changed];
    }
    for (const [name, object, before] of builtIns) {
      const keys = Object.keys(object);
      if ((keys.length || before.length) && differ(before, contents(object, keys))) return [name, changed];
    }
    const left = new Set(globals());
    const deleted = names.find((name) => !left.has(name));
    return deleted && [deleted, "it has been deleted; set it to `undefined` instead"];
  };
  return { paths, findLoss };
});
