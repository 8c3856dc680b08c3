// `Public` gives a copy, so that a private value which is put into the original later does not show in it.
(() => {
  // A script can replace these, and a policy's proof relies on what `Public` does.
  const { Array, Map, Set } = globalThis;
  const { create, defineProperty, getPrototypeOf, keys, prototype: plain } = Object;
  const { isArray } = Array;

  const copy = (original, copies) => {
    if (typeof original !== "object" || original === null) return original;
    if (copies.has(original)) return copies.get(original);
    const prototype = getPrototypeOf(original);
    let made;
    if (isArray(original)) made = new Array(original.length);
    else if (prototype === Map.prototype) made = new Map();
    else if (prototype === Set.prototype) made = new Set();
    else if (prototype === plain || prototype === null) made = create(prototype);
    else return original;
    copies.set(original, made);
    if (prototype === Map.prototype) original.forEach((item, key) => made.set(copy(key, copies), copy(item, copies)));
    if (prototype === Set.prototype) original.forEach((item) => made.add(copy(item, copies)));
    for (const key of keys(original)) {
      const value = copy(original[key], copies);
      defineProperty(made, key, { value, writable: true, enumerable: true, configurable: true });
    }
    return made;
  };
  return (value) => copy(value, new Map());
})()
