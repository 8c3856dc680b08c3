// The surroundings of a chart's scripts: SCXML's system variables, and a clock and a random source
// that follow the conversation instead of the computer.
((/** @type {(text: string) => number | undefined} */ parseIsoDate) => {
  /** @type {{event?: object, session?: string, name?: string, processors?: object}} */
  const system = {};
  /** @type {string[]} */
  let active = [];
  let now = 0;
  let seed = 0;

  /** @type {(name: string, get: () => unknown) => void} */
  const readOnly = (name, get) => {
    Object.defineProperty(globalThis, name, {
      get,
      set() {
        throw new TypeError(`${name} is read-only`);
      },
    });
  };
  readOnly("_event", () => system.event);
  readOnly("_sessionid", () => system.session);
  readOnly("_name", () => system.name);
  readOnly("_ioprocessors", () => system.processors);

  globalThis.In = (/** @type {unknown} */ id) => active.includes(String(id));

  const RealDate = Date;
  RealDate.now = () => now;
  // An ISO date is read as the native tier reads it, whatever the computer's time zone.
  const { parse } = RealDate;
  /** @type {(text: string) => number} */
  const timeOf = (text) => parseIsoDate(apply(toWellFormed, text, [])) ?? parse(text);
  RealDate.parse = (text) => timeOf(`${text}`);
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    apply: () => new RealDate(now).toString(),
    construct(target, args, subclass) {
      if (args.length === 1 && typeof args[0] === "string") args = [timeOf(args[0])];
      return Reflect.construct(target, args.length ? args : [now], subclass);
    },
  });
  delete globalThis.performance;

  // A counter through an integer hash: repeatable, and not for secrets.
  Math.random = () => {
    let bits = (seed = (seed + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };

  /** @type {(value: any) => any} */
  const copy = (value) => {
    if (Array.isArray(value)) return value.map(copy);
    if (value === null || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, copy(inner)]));
  };

  // Taken now, since a script can replace them.
  const { apply, getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = Reflect;
  const { hasOwn } = Object;
  const { isArray } = Array;
  const { toWellFormed } = String.prototype;
  const { toJSON, toISOString } = RealDate.prototype;

  /** Whether copying a value runs no code of the script's, which could answer differently next time.
   * @type {(value: any) => boolean} */
  const isInert = (value) => {
    if (value === null || typeof value !== "object") return true;
    for (let holder = value; holder; holder = getPrototypeOf(holder)) {
      const own = getOwnPropertyDescriptor(holder, "toJSON");
      if (!own) continue;
      if (!hasOwn(own, "value")) return false;
      if (own.value === toJSON) return ownKeys(value).length === 0 && value.toISOString === toISOString;
      if (typeof own.value === "function") return false;
    }
    const keys = ownKeys(value);
    // A hole is read from the prototype.
    if (isArray(value) && keys.length <= value.length) return false;
    for (let at = 0; at < keys.length; at++) {
      const property = getOwnPropertyDescriptor(value, keys[at]);
      if (!hasOwn(property, "value") || !isInert(property.value)) return false;
    }
    return true;
  };

  // Called by another name, `eval` runs in the global scope.
  const globalEval = eval;
  // No text becomes code, so the compiler has seen all the code that can run.
  delete globalThis.eval;
  for (const kind of [function () {}, function* () {}, async function () {}, async function* () {}]) {
    const refuse = () => {
      throw new EvalError("a script cannot make code from text");
    };
    const constructor = new Proxy(kind.constructor, { apply: refuse, construct: refuse });
    Object.defineProperty(Object.getPrototypeOf(kind), "constructor", { value: constructor });
    Object.setPrototypeOf(constructor, Function.prototype);
  }
  globalThis.Function = Function.prototype.constructor;
  /** @type {Map<string, (value: unknown) => unknown>} */
  const compiled = new Map();
  /** @type {Record<string, unknown[]>} */
  const loops = {};
  /** What each closure of the top level takes from around it.
   * @type {{byFunction: WeakMap<Function, Function[]>, bySource: Map<string, Function[]>} | undefined} */
  let captures = { byFunction: new WeakMap(), bySource: new Map() };
  /** @type {(closure: Function) => string} */
  const sourceOf = (closure) => apply(Function.prototype.toString, closure, []);

  const bridge = {
    loops,
    isInert,
    /** Gives the random source's state, after setting it if one is given. @type {(state?: number) => number} */
    seed: (state = seed) => (seed = state),
    /** @type {(session: string, name: string, processors: object) => void} */
    start(session, name, processors) {
      Object.assign(system, { session, name, processors: Object.freeze(processors) });
      for (const character of session) seed = Math.imul(seed, 31) + character.codePointAt(0);
    },
    /** @type {(event?: {data: unknown}) => void} */
    bind(event) {
      // Each read gives a copy, so that nothing that a variable holds is the event's own.
      const data = event?.data;
      system.event = event && Object.freeze(Object.defineProperty(event, "data", { get: () => copy(data) }));
    },
    /** @type {(states: string[], time: number) => void} */
    update(states, time) {
      active = states;
      now = time;
    },
    /** @type {(expression: string, value: unknown) => unknown} */
    evaluate(expression, value) {
      if (!compiled.has(expression)) {
        compiled.set(expression, globalEval(`"use strict"; (__value) => (${expression})`));
      }
      return compiled.get(expression)(value);
    },
    /** @type {(source: string) => void} */
    run(source) {
      globalEval(source);
    },
    /** @type {(id: string, array: unknown) => unknown} */
    startLoop(id, array) {
      if (!Array.isArray(array)) return array;
      loops[id] = Array.from(array);
      return loops[id].map((_, index) => index);
    },
    /** The compiler adds a call of this wherever closures are made. They are `holder`'s properties, or its methods.
     * One that has a twin which the caller cannot reach is known by its source.
     * @type {(holder: any, listVariables: Function, hasTwin?: boolean) => unknown} */
    captures(holder, listVariables, hasTwin) {
      if (!captures) return holder;
      for (const object of typeof holder === "function" ? [holder, holder.prototype] : [holder]) {
        for (const key of ownKeys(object)) {
          const { value, get, set } = getOwnPropertyDescriptor(object, key);
          for (const closure of [value, get, set].filter((it) => typeof it === "function")) {
            const [lists, known] = hasTwin ? [captures.bySource, sourceOf(closure)] : [captures.byFunction, closure];
            if (!lists.has(known)) lists.set(known, []);
            lists.get(known).push(listVariables);
          }
        }
      }
      return holder;
    },
    /** Ends that, since no function that is made after the top level can be saved.
     * @type {() => (closure: Function) => unknown[]} */
    takeCaptures() {
      const { byFunction, bySource } = captures;
      captures = undefined;
      return (closure) => {
        const source = sourceOf(closure);
        const lists = [...(byFunction.get(closure) ?? []), ...(bySource.get(source) ?? [])];
        // The first closure with this source answers for all of them.
        bySource.delete(source);
        return lists.flatMap((list) => list());
      };
    },
    /** @type {(text: string) => string} */
    wellFormed: (text) => apply(toWellFormed, text, []),
  };
  Object.defineProperty(globalThis, "__agentml", { value: Object.freeze(bridge) });
});
