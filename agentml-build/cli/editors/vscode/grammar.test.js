// The grammar, run by the tokenizer that VS Code uses.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const SCOPE = "text.xml.agentml";
const FILE = require.resolve("./agentml.tmLanguage.json");

const loading = new textmate.Registry({
  onigLib: oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"))).then(() => oniguruma),
  loadGrammar: async (scope) => (scope === SCOPE ? textmate.parseRawGrammar(fs.readFileSync(FILE, "utf8"), FILE) : null),
}).loadGrammar(SCOPE);

/**
 * Asserts the innermost scope of some tokens, and that nothing is left open at the end.
 * @param {string} text
 * @param {Record<string, string>} expected
 */
async function assertScopes(text, expected) {
  const grammar = await loading;
  assert.ok(grammar);
  /** @type {Map<string, string | undefined>} */
  const scopes = new Map();
  let state = textmate.INITIAL;
  for (const line of text.split("\n")) {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    tokens.forEach((token) => scopes.set(line.slice(token.startIndex, token.endIndex), token.scopes.at(-1)));
    state = ruleStack;
  }
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((token) => [token, scopes.get(token)])), expected);
  assert.equal(state.depth, 1);
}

test("markup is XML", () =>
  assertScopes(`<?xml version="1.0"?><!--note--><rs:tool name="refund"/>`, {
    note: "comment.block.xml",
    "rs:tool": "entity.name.tag.xml",
    name: "entity.other.attribute-name.xml",
    refund: "string.quoted.xml",
  }));

test("an expression is code, with or without escapes", () =>
  assertScopes(`<transition cond="_event.data &lt; 10 &&\n  total < 1 || In('paid')" target="end"/>`, {
    _event: "variable.language.js",
    data: "variable.other.property.js",
    "&lt;": "keyword.operator.js",
    10: "constant.numeric.js",
    total: "variable.other.readwrite.js",
    In: "entity.name.function.js",
    "'paid'": "string.quoted.js",
    end: "string.quoted.xml",
  }));

test("a template has code in it, and a description has none", () =>
  assertScopes('<rs:approve ask="Pay ${cents}?"/><rs:say chat="c">${name} {{.x}}</rs:say><description>${no}</description>', {
    "Pay ": "string.quoted.xml",
    cents: "variable.other.readwrite.js",
    name: "variable.other.readwrite.js",
    "{{.x}}": "keyword.control.template.agentml",
    "${no}": SCOPE,
  }));

test("a schema is JSON, unless it is a reference", () =>
  assertScopes(`<rs:tool schema='{"type": "integer",\n"minimum": 1}' result='paid.json'/>`, {
    '"type"': "support.type.property-name.json",
    '"integer"': "string.quoted.double.json",
    1: "constant.numeric.json",
    "paid.json": "string.quoted.xml",
  }));

test("a script is left to the grammar of JavaScript", () =>
  assertScopes("<script>if (a <b) c()</script>", { "if (a <b) c()": "meta.embedded.block.js", script: "entity.name.tag.xml" }));

test("half-typed code ends at its attribute's quote", () =>
  assertScopes('<log expr="f(\'a, `${" label="${"/>\n<state\n<final/>', {
    label: "entity.other.attribute-name.xml",
    final: "entity.name.tag.xml",
  }));
