// Saves a script's variables in the form that `checkpoint/values.rs` describes. What it cannot keep is an error.
// It gives the three functions that `persist.rs` calls, and keeps them out of the script's reach.
((
  /** @type {(code: string) => any} */ globalEval,
  /** @type {any} */ bridge,
  /** @type {number} */ maxDepth,
  /** @type {number} */ maxBytes,
  /** @type {Function} */ load,
  /** @type {Function} */ watch,
) => {
  const { getOwnPropertyDescriptor, getOwnPropertyNames, getPrototypeOf, isExtensible, isFrozen, isSealed } = Object;
  const { ownKeys } = Reflect;
  /** The top level's `let`, `const` and `class`, which are no properties of the global object. @type {string[]} */
  const lexical = [];
  /** Each function that the top level declared, and each object that one holds, by the keys that lead to it. @type {Map<string, Function>} */
  const functions = new Map();
  /** @type {Map<unknown, string>} */
  const paths = new Map();
  /** The JSON of each global as the top level left it. @type {Map<string, string>} */
  let initial = new Map();
  /** What `watch.js` has noted, once the top level has run. @type {{paths: Map<unknown, string>, inspect: Function}} */
  let watched;
  /** The objects that the top level left in its globals, or near the top of them, by the JSON of their keys.
   * @type {Map<string, {path: string[], object: object}>} */
  const originals = new Map();
  /** @type {string[]} */
  let declaredValues = [];
  /** The fixed objects that a checkpoint of an earlier chart has filled with values. @type {Set<object>} */
  const released = new Set();
  let started = 0;
  /** What each bound function and each proxy holds, which nothing else could read. @type {WeakMap<object, unknown[]>} */
  const bound = new WeakMap();
  const { bind } = Function.prototype;
  Function.prototype.bind = function (/** @type {unknown[]} */ ...held) {
    const made = Reflect.apply(bind, this, held);
    bound.set(made, [this, ...held]);
    return made;
  };
  const { revocable } = Proxy;
  Proxy.revocable = (/** @type {unknown[]} */ ...held) => {
    const made = revocable(...held);
    bound.set(made.proxy, held);
    return made;
  };
  globalThis.Proxy = new Proxy(Proxy, { construct: (real, held) => real.revocable(...held).proxy });
  const builtIn = new Map(getOwnPropertyNames(globalThis).map((name) => [name, globalThis[name]]));

  /** @type {(value: unknown) => boolean} */
  const isObject = (value) => typeof value === "object" && value !== null;
  /** The system's own names start with `_`, and their values change. @type {(name: string) => boolean} */
  const isBuiltIn = (name) => builtIn.has(name) && (name[0] === "_" || Object.is(builtIn.get(name), globalThis[name]));
  /** @type {() => string[]} */
  const globals = () => [...lexical, ...getOwnPropertyNames(globalThis).filter((name) => !isBuiltIn(name))];
  /** @type {(name: string) => unknown} */
  const get = (name) => (lexical.includes(name) ? globalEval(name) : globalThis[name]);
  /** A constant keeps its value. @type {(name: string, value: unknown) => boolean} */
  const set = (name, value) => {
    if (!lexical.includes(name)) return Reflect.set(globalThis, name, value);
    return globalEval(`(__value) => { try { ${name} = __value; return true } catch { return false } }`)(value);
  };

  /** An object's own keys, but for those that every one of its kind has. @type {(object: any) => string[]} */
  const fieldsOf = (object) => {
    if (bound.has(object)) throw "it holds a proxy";
    if (object instanceof Error) throw "it holds an error";
    const prototype = getPrototypeOf(object);
    if (prototype && prototype.constructor?.prototype !== prototype) throw "it inherits from an object that is no class's prototype";
    const inborn = Array.isArray(object) ? "length" : object instanceof RegExp ? "lastIndex" : undefined;
    const [keys, isOpen] = [[], isExtensible(object)];
    for (const key of ownKeys(object)) {
      if (key === inborn) continue;
      const property = getOwnPropertyDescriptor(object, key);
      if (typeof key === "symbol" || !("value" in property)) throw "it has a symbol as a key, or a getter";
      if (!property.enumerable || (isOpen && !property.writable)) throw "it has a property that is hidden or read-only";
      keys.push(key);
    }
    return keys;
  };
  /** Whether only the top level can make it again, as with a function. It is then kept as long as it does not change.
   * @type {(value: unknown) => boolean} */
  const isFixed = (value) => {
    try {
      return typeof value === "function" || (isObject(value) && !fieldsOf(value));
    } catch {
      return true;
    }
  };
  /** @type {(object: any) => unknown[]} */
  const membersOf = (object) => (object instanceof Map ? [...object].flat() : object instanceof Set ? [...object] : []);

  /** @type {(declared: string[], now: number) => void} */
  function note(declared, now) {
    started = now;
    for (const name of declared) {
      try {
        const value = globalEval(name);
        if (!(name in globalThis) || !Object.is(value, globalThis[name])) lexical.push(name);
      } catch {
        // A script that runs later declares it.
      }
    }
    declaredValues = declared.filter((name) => typeof get(name) !== "function");
    const seen = new Set();
    const pending = globals().map((name) => [[name], get(name)]);
    for (const [keys, value] of pending) {
      if (isFixed(value)) {
        functions.set(JSON.stringify(keys), value);
        if (!paths.has(value)) paths.set(value, JSON.stringify(keys));
      } else if (isObject(value) && !seen.has(value)) {
        seen.add(value);
        if (keys.length <= 3 && keys.every((key) => isNaN(key))) originals.set(JSON.stringify(keys), { path: keys, object: value });
        const members = value instanceof Map ? [...value] : [];
        const taken = new Set();
        for (const [key, it] of [...members, ...Object.entries(value)]) {
          // A map's keys can differ and have the same text.
          const text = isObject(key) ? "[object Object]" : String(key);
          const step = taken.has(text) ? `${text} ${taken.size}` : text;
          taken.add(step);
          pending.push([[...keys, step], it]);
        }
        const ownMembers = value instanceof Map || value instanceof Set ? [...value.keys()] : [];
        ownMembers.forEach((key, at) => Object(key) === key && pending.push([[...keys, `#${at}`], key]));
      }
    }
    // A constant's object is filled again by a restore, so whoever holds it sees what has become of it.
    const constants = new Set();
    for (const name of lexical) {
      const value = get(name);
      if (isObject(value) && !paths.has(value) && !set(name, value)) constants.add(value);
    }
    const declaredFunctions = [...paths].map(([value, path]) => [JSON.parse(path), value]);
    watched = watch(declaredFunctions, [...builtIn.keys()].filter(isBuiltIn), bridge.takeCaptures(), { globals, constants, bound });
    for (const [value, path] of watched.paths) {
      if (paths.has(value)) continue;
      functions.set(path, value);
      paths.set(value, path);
    }
    const [text, failure] = save([], false);
    if (!failure) initial = new Map(Object.entries(JSON.parse(text)[1].globals).map(([name, json]) => [name, JSON.stringify(json)]));
  }

  /** Gives the JSON, or a name and the reason. @type {(variables: string[], withLoops: boolean) => string[]} */
  function save(variables, withLoops) {
    const isDeclared = (/** @type {string} */ name) => functions.get(JSON.stringify([name])) === get(name) && get(name);
    const own = globals().filter((name) => !variables.includes(name) && !isDeclared(name));
    const parts = [variables, own].map((names) => names.map((name) => [name, get(name)]));
    parts.push(withLoops ? Object.entries(bridge.loops) : []);
    /** Each object's fields. @type {Map<unknown, string[]>} */
    const found = new Map();
    const occursTwice = new Set();
    /** @type {Map<unknown, number>} */
    const ids = new Map();
    /** The label of each object that a closure holds too. @type {Map<unknown, string>} */
    let captured;
    let room = maxBytes;

    /** @type {(bytes: number) => void} */
    const spend = (bytes) => {
      if ((room -= bytes) < 0) throw `with it, the script's variables come to more than ${maxBytes >> 20} MiB`;
    };
    /** @type {(value: unknown) => void} */
    const count = (value) => {
      for (const pending = [value]; pending.length; ) {
        const next = pending.pop();
        spend(typeof next === "string" ? 16 + next.length : 16);
        if (!isObject(next) || paths.has(next)) continue;
        if (found.has(next)) {
          occursTwice.add(next);
          continue;
        }
        const fields = fieldsOf(next);
        found.set(next, fields);
        // A hole is written too, and a key once for each object that has it.
        spend(Array.isArray(next) ? 16 * Math.max(0, next.length - fields.length) : fields.join("").length);
        for (const key of fields) pending.push(next[key]);
        for (const member of membersOf(next)) pending.push(member);
      }
    };
    /** @type {(value: unknown) => string} */
    const path = (value) => {
      if (!paths.has(value)) throw "it holds a function, or an object of a class, that no top-level script declared";
      return paths.get(value);
    };
    /** @type {(value: any, depth: number) => unknown} */
    const write = (value, depth) => {
      if (depth > maxDepth) throw `it is nested more than ${maxDepth} deep`;
      if (value === undefined) return { $: "undefined" };
      if (Object.is(value, -0)) return { $: "number", value: "-0" };
      if (typeof value === "number") return Number.isFinite(value) ? value : { $: "number", value: String(value) };
      if (typeof value === "string") return value.toWellFormed();
      if (typeof value === "bigint") return { $: "bigint", value: String(value) };
      if (typeof value === "function" || paths.has(value)) return { $: "function", path: path(value) };
      if (typeof value === "symbol") throw "it holds a symbol";
      if (!isObject(value)) return value;
      if (ids.has(value)) return { $: "same", id: ids.get(value) };
      if (!occursTwice.has(value)) return writeExtended(value, depth + 1);
      ids.set(value, ids.size);
      return { $: "shared", id: ids.get(value), value: writeExtended(value, depth + 2) };
    };
    /** @type {(object: any, keys: string[], depth: number) => object} */
    const writeFields = (object, keys, depth) =>
      Object.fromEntries(keys.map((key) => [(key[0] === "$" ? `$${key}` : key).toWellFormed(), write(object[key], depth)]));
    /** Adds what the form of its kind leaves out: holes, other properties, being frozen, and being held by a closure.
     * @type {(object: any, depth: number) => unknown} */
    const writeExtended = (object, depth) => {
      const holes = [];
      let extra = [];
      if (Array.isArray(object)) {
        for (let at = 0; at < object.length; at++) if (!(at in object)) holes.push(at);
        extra = found.get(object).slice(object.length - holes.length);
      } else if (object instanceof Map || object instanceof Set || object instanceof Date || object instanceof RegExp) {
        extra = found.get(object);
      }
      if (!holes.length && !extra.length && isExtensible(object) && !captured.has(object)) return writeObject(object, depth);
      const lock = isExtensible(object) ? null : isFrozen(object) ? "freeze" : isSealed(object) ? "seal" : "preventExtensions";
      return { $: "extended", value: writeObject(object, depth + 1), fields: writeFields(object, extra, depth + 1), holes, lock, captured: captured.get(object) };
    };
    /** @type {(object: any, depth: number) => unknown} */
    const writeObject = (object, depth) => {
      const prototype = getPrototypeOf(object);
      if (prototype === Object.prototype) return writeFields(object, found.get(object), depth);
      const list = (/** @type {unknown[]} */ items, extra = 1) => Array.from(items, (item) => write(item, depth + extra));
      if (prototype === Array.prototype) return list(object, 0);
      if (prototype === Date.prototype) return { $: "date", value: write(object.getTime(), depth) };
      if (prototype === RegExp.prototype) return { $: "regexp", value: list([object.source, object.flags, object.lastIndex]) };
      if (prototype === Map.prototype) return { $: "map", value: list(membersOf(object)) };
      if (prototype === Set.prototype) return { $: "set", value: list(membersOf(object)) };
      if ([Array, Date, RegExp, Map, Set].some((kind) => object instanceof kind)) throw "it extends a built-in class";
      return { $: "instance", path: prototype && path(prototype.constructor), value: writeFields(object, found.get(object), depth + 1) };
    };

    let current = "";
    /** @type {(work: (value: unknown) => unknown) => object[]} */
    const each = (work) => parts.map((part) => Object.fromEntries(part.map(([name, value]) => [(current = name), work(value)])));
    try {
      const inPlace = [...originals.values()].filter(({ path: [name, ...keys], object }) => keys.reduce((holder, key) => holder?.[key], get(name)) === object);
      const refilled = inPlace.map(({ object }) => object).filter((object) => isExtensible(object) && !paths.has(object));
      const { loss, labels } = watched.inspect(new Set([...refilled, ...released]));
      if (loss) return loss;
      captured = labels;
      each(count);
      const [data, globals, loops] = each((value) => write(value, 0));
      // What has not changed comes from the top level again, and so follows an edit of it.
      for (const [name, json] of Object.entries(globals)) {
        const text = JSON.stringify(json);
        if (text === initial.get(name) && !/"\$":"(shared|same)"/.test(text)) delete globals[name];
      }
      const original = inPlace.map(({ path }) => path).filter(([name]) => Object.hasOwn(data, name) || Object.hasOwn(globals, name));
      return [JSON.stringify([data, { started, seed: bridge.seed(), globals, loops, declared: declaredValues, original }])];
    } catch (reason) {
      return [current, typeof reason === "string" ? reason : "reading it threw an exception"];
    }
  }

  /** Has an object saved by its contents from now on. @type {(object: object) => void} */
  function release(object) {
    if (!paths.has(object)) return;
    for (const [path, value] of functions) if (value === object) functions.delete(path);
    paths.delete(object);
    released.add(object);
  }

  return {
    note,
    save,
    /** @type {(text: string, dropped: string[]) => string | undefined} */
    load: (text, dropped) => load(text, dropped, { lexical, functions, originals, declaredValues, get, set, bridge, watched, release }),
  };
});
