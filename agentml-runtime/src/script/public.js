// `Public` gives a copy, so that a private value which is put into the original later does not show in it.
(value) => {
  const copies = new Map();
  const copy = (original) => {
    if (typeof original !== "object" || original === null) return original;
    if (copies.has(original)) return copies.get(original);
    const prototype = Object.getPrototypeOf(original);
    let made;
    if (Array.isArray(original)) made = new Array(original.length);
    else if (prototype === Map.prototype) made = new Map();
    else if (prototype === Set.prototype) made = new Set();
    else if (prototype === Object.prototype || prototype === null) made = Object.create(prototype);
    else return original;
    copies.set(original, made);
    if (made instanceof Map) original.forEach((item, key) => made.set(copy(key), copy(item)));
    if (made instanceof Set) original.forEach((item) => made.add(copy(item)));
    for (const key of Object.keys(original)) {
      const member = { value: copy(original[key]), writable: true, enumerable: true, configurable: true };
      Object.defineProperty(made, key, member);
    }
    return made;
  };
  return copy(value);
}
