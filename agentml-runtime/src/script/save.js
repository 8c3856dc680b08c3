// Saves a script's variables in the form that `checkpoint/values.rs` describes, and loads them again.
// It gives the three functions, and keeps them out of the script's reach.
((/** @type {(code: string) => any} */ globalEval, /** @type {any} */ bridge, /** @type {number} */ maxDepth) => {
  const builtIn = new Set(Object.keys(globalThis));
  /** The top level's `let`, `const` and `class`, which are no properties of the global object. @type {string[]} */
  const lexical = [];
  /** Each function that the top level declared, by the keys that lead to it. @type {Map<string, Function>} */
  const functions = new Map();
  /** @type {Map<unknown, string>} */
  const paths = new Map();
  /** The JSON of each global as the top level left it. @type {Map<string, string>} */
  let initial = new Map();
  let started = 0;

  /** @type {(value: unknown) => boolean} */
  const isObject = (value) => typeof value === "object" && value !== null;
  /** @type {() => string[]} */
  const globals = () => [...lexical, ...Object.keys(globalThis).filter((name) => !builtIn.has(name))];
  /** @type {(name: string) => unknown} */
  const get = (name) => (lexical.includes(name) ? globalEval(name) : globalThis[name]);
  /** A constant keeps its value. @type {(name: string, value: unknown) => boolean} */
  const set = (name, value) => {
    if (!lexical.includes(name)) return Reflect.set(globalThis, name, value);
    return globalEval(`(__value) => { try { ${name} = __value; return true } catch { return false } }`)(value);
  };
  /** @type {(object: any) => [string, unknown][]} */
  const properties = (object) =>
    Reflect.ownKeys(object).flatMap((key) => {
      const property = Object.getOwnPropertyDescriptor(object, key);
      if (typeof key === "symbol" || !("value" in property)) throw "it has a symbol as a key, or a getter";
      return property.enumerable ? [[key, property.value]] : [];
    });
  /** @type {(object: any) => unknown[]} */
  const contents = (object) =>
    object instanceof Map ? [...object].flat() : object instanceof Set ? [...object] : properties(object).map(([, it]) => it);

  /** @type {(declared: string[], now: number) => void} */
  function note(declared, now) {
    started = now;
    for (const name of declared.filter((name) => !(name in globalThis))) {
      try {
        globalEval(name);
        lexical.push(name);
      } catch {
        // A script that runs later declares it.
      }
    }
    const seen = new Set();
    const pending = globals().map((name) => [[name], get(name)]);
    for (const [keys, value] of pending) {
      if (typeof value === "function") {
        functions.set(JSON.stringify(keys), value);
        if (!paths.has(value)) paths.set(value, JSON.stringify(keys));
      } else if (isObject(value) && !seen.has(value)) {
        seen.add(value);
        const inner = value instanceof Map ? [...value] : Object.entries(Object.getOwnPropertyDescriptors(value)).map(([key, it]) => [key, it.value]);
        for (const [key, it] of inner) pending.push([[...keys, String(key)], it]);
      }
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
    /** @type {Map<unknown, boolean>} */
    const occursTwice = new Map();
    /** @type {Map<unknown, number>} */
    const ids = new Map();

    /** @type {(value: unknown) => void} */
    const count = (value) => {
      for (const pending = [value]; pending.length; ) {
        const next = pending.pop();
        if (!isObject(next)) continue;
        if (!occursTwice.has(next)) contents(next).forEach((inner) => pending.push(inner));
        occursTwice.set(next, occursTwice.has(next));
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
      if (typeof value === "function") return { $: "function", path: path(value) };
      if (typeof value === "symbol") throw "it holds a symbol";
      if (!isObject(value)) return value;
      if (ids.has(value)) return { $: "same", id: ids.get(value) };
      if (!occursTwice.get(value)) return writeObject(value, depth + 1);
      ids.set(value, ids.size);
      return { $: "shared", id: ids.get(value), value: writeObject(value, depth + 2) };
    };
    /** @type {(object: any, depth: number) => unknown} */
    const writeObject = (object, depth) => {
      const prototype = Object.getPrototypeOf(object);
      const list = (/** @type {unknown[]} */ items, extra = 1) => Array.from(items, (item) => write(item, depth + extra));
      if (prototype === Array.prototype) return list(object, 0);
      if (prototype === Date.prototype) return { $: "date", value: write(object.getTime(), depth) };
      if (prototype === RegExp.prototype) return { $: "regexp", value: list([object.source, object.flags, object.lastIndex]) };
      if (prototype === Map.prototype) return { $: "map", value: list(contents(object)) };
      if (prototype === Set.prototype) return { $: "set", value: list(contents(object)) };
      const fields = (/** @type {number} */ extra) =>
        Object.fromEntries(properties(object).map(([key, it]) => [key.toWellFormed().replace(/^\$/, "$$$$"), write(it, depth + extra)]));
      if (prototype === Object.prototype) return fields(0);
      if ([Array, Date, RegExp, Map, Set, Error].some((kind) => object instanceof kind)) throw "it holds an error, or extends a built-in class";
      return { $: "instance", path: prototype && path(prototype.constructor), value: fields(1) };
    };

    let current = "";
    /** @type {(work: (value: unknown) => unknown) => object[]} */
    const each = (work) => parts.map((part) => Object.fromEntries(part.map(([name, value]) => [(current = name), work(value)])));
    try {
      each(count);
      const [data, globals, loops] = each((value) => write(value, 0));
      // What has not changed comes from the top level again, and so follows an edit of it.
      for (const [name, json] of Object.entries(globals)) {
        const text = JSON.stringify(json);
        if (text === initial.get(name) && !/"\$":"(shared|same)"/.test(text)) delete globals[name];
      }
      return [JSON.stringify([data, { started, seed: bridge.seed(), globals, loops }])];
    } catch (reason) {
      return [current, typeof reason === "string" ? reason : "reading it threw an exception"];
    }
  }

  /** Gives the reason if it fails. @type {(text: string) => string | undefined} */
  function load(text) {
    const [data, script] = JSON.parse(text);
    const named = [...data, ...Object.entries(script?.globals ?? {})];
    /** @type {Map<number, unknown>} */
    const shared = new Map();
    /** A constant cannot be given another object, so its own is filled again. @type {Map<unknown, unknown>} */
    const homes = new Map();
    for (const [name, json] of named) {
      if (lexical.includes(name) && isObject(get(name)) && !set(name, get(name))) {
        homes.set(json?.$ === "shared" || json?.$ === "same" ? json.id : json, get(name));
      }
    }
    /** @type {(path: string) => any} */
    const declared = (path) => {
      if (!functions.has(path)) throw `it holds the function \`${JSON.parse(path).join(".")}\`, which is gone`;
      return functions.get(path);
    };
    /** @type {(json: any, id?: number) => unknown} */
    const read = (json, id) => {
      if (!isObject(json)) return json;
      /** @type {(blank: any) => any} */
      const place = (blank) => {
        const home = homes.get(id ?? json);
        const object = home && Object.getPrototypeOf(home) === Object.getPrototypeOf(blank) ? home : blank;
        for (const key of Object.keys(object)) Reflect.deleteProperty(object, key);
        if (object instanceof Map || object instanceof Set) object.clear();
        if (id !== undefined) shared.set(id, object);
        return object;
      };
      /** @type {(object: any, fields: object) => unknown} */
      const fill = (object, fields) => {
        for (const [key, inner] of Object.entries(fields)) {
          const property = { value: read(inner), writable: true, enumerable: true, configurable: true };
          Reflect.defineProperty(object, key.replace(/^\$/, ""), property);
        }
        if (Array.isArray(object)) Reflect.set(object, "length", json.length);
        return object;
      };
      switch (json.$) {
        case "undefined":
          return undefined;
        case "number":
          return Number(json.value);
        case "bigint":
          return BigInt(json.value);
        case "function":
          return declared(json.path);
        case "same":
          return shared.get(json.id);
        case "shared":
          return read(json.value, json.id);
        case "date": {
          const date = place(new Date(0));
          date.setTime(read(json.value));
          return date;
        }
        case "regexp":
          return Object.assign(place(new RegExp(json.value[0], json.value[1])), { lastIndex: json.value[2] });
        case "map": {
          const map = place(new Map());
          for (let at = 0; at < json.value.length; at += 2) map.set(read(json.value[at]), read(json.value[at + 1]));
          return map;
        }
        case "set":
          return json.value.reduce((set, item) => set.add(read(item)), place(new Set()));
        case "instance":
          return fill(place(Object.create(json.path && declared(json.path).prototype)), json.value);
        default:
          return fill(place(Array.isArray(json) ? [] : {}), json);
      }
    };
    try {
      for (const [name, json] of named) {
        set(name, read(json));
      }
      for (const [key, json] of Object.entries(script?.loops ?? {})) bridge.loops[key] = read(json);
      if (script) bridge.seed(script.seed);
    } catch (reason) {
      return typeof reason === "string" ? reason : "its script's variables could not be loaded";
    }
  }

  return { note, save, load };
});
