// Gives a script's variables the values that `save.js` wrote. It returns the reason if it fails.
((/** @type {string} */ text, /** @type {string[]} */ dropped, /** @type {any} */ { lexical, functions, originals, declaredValues, get, set, bridge, watched, release }) => {
  const [data, script] = JSON.parse(text);
  const named = [...data, ...Object.entries(script?.globals ?? {})];
  /** @type {Map<number, unknown>} */
  const shared = new Map();
  /** A constant, a frozen property or a closure cannot be given another object, so its own is filled again. @type {Map<unknown, unknown>} */
  const homes = new Map();
  const edited = new Set();

  /** @type {(value: unknown) => boolean} */
  const isObject = (value) => typeof value === "object" && value !== null;
  /** The JSON of each object that occurs twice, once one is asked for. @type {Map<number, unknown> | undefined} */
  let firsts;
  /** @type {(id: number) => unknown} */
  const firstOf = (id) => {
    if (firsts) return firsts.get(id);
    firsts = new Map();
    for (const pending = [named]; pending.length; ) {
      const json = pending.pop();
      if (json.$ === "shared") firsts.set(json.id, json);
      for (const inner of Object.values(json)) if (isObject(inner)) pending.push(inner);
    }
    return firsts.get(id);
  };
  /** The JSON of an object's fields, without the tags around it. @type {(json: any) => any} */
  const fieldsIn = (json) => {
    if (json?.$ === "same") return fieldsIn(firstOf(json.id));
    return ["shared", "extended", "instance"].includes(json?.$) ? fieldsIn(json.value) : json;
  };
  /** @type {(json: any, home: any) => void} */
  const settle = (json, home) => {
    if (!isObject(json) || !isObject(home)) return;
    const known = json.$ === "shared" || json.$ === "same" ? json.id : json;
    // Frozen objects can hold each other.
    if (homes.get(known) === home) return;
    homes.set(known, home);
    json = fieldsIn(json);
    if (Object.isExtensible(home) || json.$) return;
    for (const [key, inner] of Object.entries(json)) settle(inner, home[key.replace(/^\$/, "")]);
  };
  /** @type {(path: string) => any} */
  const declared = (path) => {
    if (!functions.has(path)) throw `it holds the function \`${JSON.parse(path).join(".")}\`, which is gone`;
    return functions.get(path);
  };
  /** @type {(object: any, fields: any) => unknown} */
  const fill = (object, fields) => {
    for (const key of Object.keys(fields)) {
      const [own, value] = [key[0] === "$" ? key.slice(1) : key, read(fields[key])];
      // A sealed object's property can be set, and not defined.
      if (!Reflect.defineProperty(object, own, { value, writable: true, enumerable: true, configurable: true })) Reflect.set(object, own, value);
    }
    return object;
  };
  /** @type {(json: any, known: unknown) => object} */
  const readExtended = (json, known) => {
    const object = fill(read(json.value, known), json.fields);
    for (const hole of json.holes) Reflect.deleteProperty(object, hole);
    return json.lock ? Object[json.lock](object) : object;
  };
  /** `known` is the id or the JSON by which its home is known. @type {(json: any, known?: unknown) => any} */
  const read = (json, known = json) => {
    if (!isObject(json)) return json;
    /** @type {(blank: any) => any} */
    const place = (blank) => {
      const home = homes.get(known);
      const object = home && Object.getPrototypeOf(home) === Object.getPrototypeOf(blank) ? home : blank;
      release(object);
      if (Object.isExtensible(object)) for (const key of Object.keys(object)) Reflect.deleteProperty(object, key);
      if (object instanceof Map || object instanceof Set) object.clear();
      if (typeof known === "number") shared.set(known, object);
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
      case "extended": {
        // What a closure holds too is that very object again, unless an edit has made them differ.
        const own = watched.labelled.get(json.captured);
        if (own && !homes.has(known) && !edited.has(json)) {
          if (typeof known === "number") shared.set(known, own);
          if (watched.isCopyOf(readExtended(json, null), own)) return own;
          edited.add(json);
        }
        return readExtended(json, known);
      }
      case "date": {
        const date = place(new Date(0));
        date.setTime(read(json.value));
        return date;
      }
      case "regexp": {
        const regexp = place(new RegExp(json.value[0], json.value[1]));
        Reflect.set(regexp, "lastIndex", json.value[2]);
        return regexp;
      }
      case "map": {
        const map = place(new Map());
        for (let at = 0; at < json.value.length; at += 2) map.set(read(json.value[at]), read(json.value[at + 1]));
        return map;
      }
      case "set":
        return json.value.reduce((set, item) => set.add(read(item)), place(new Set()));
      case "instance":
        return fill(place(Object.create(json.path && declared(json.path).prototype)), json.value);
      default: {
        const object = fill(place(Array.isArray(json) ? [] : {}), json);
        if (Array.isArray(json)) Reflect.set(object, "length", json.length);
        return object;
      }
    }
  };

  const saved = new Map(named);
  const gone = script?.declared?.find((name) => saved.has(name) && !declaredValues.includes(name) && !(name in globalThis) && !lexical.includes(name) && !dropped.includes(name));
  const added = gone && declaredValues.find((name) => !script.declared.includes(name) && !saved.has(name));
  if (added) {
    return `its script's \`${gone}\` is gone and \`${added}\` is new; if that is a rename, make \`${added}\` a <data> with \`rs:was="${gone}"\`, and if not, give the <datamodel> \`rs:dropped="${gone}"\``;
  }

  try {
    for (const path of script?.original ?? []) {
      const json = path.slice(1).reduce((holder, key) => fieldsIn(holder)?.[key.replace(/^\$/, "$$$$")], saved.get(path[0]));
      const home = originals.get(JSON.stringify(path))?.object;
      if (Object.isExtensible(home) && !dropped.includes(path[0])) settle(json, home);
    }
    for (const [name, json] of named) {
      if (lexical.includes(name) && !set(name, get(name))) settle(json, get(name));
    }
    for (const [name, json] of named) {
      // A dropped value is read all the same, since another variable may share a part of it.
      const value = read(json);
      if (!dropped.includes(name)) set(name, value);
    }
    for (const [key, json] of Object.entries(script?.loops ?? {})) bridge.loops[key] = read(json);
    if (script) bridge.seed(script.seed);
  } catch (reason) {
    return typeof reason === "string" ? reason : "its script's variables could not be loaded";
  }
});
