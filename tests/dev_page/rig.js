// `agentml dev` on a copy of an agent, with a model on loopback and a page in Chromium.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const { TEST_AGENTML, TEST_CHROMIUM, TEST_SCREENSHOTS } = process.env;
const FIRST_BUILD = 600_000;

/** A reply is `{tool, args}`, or a list of pieces of text, among which a promise holds the rest back. */
async function serveModel() {
  const model = { replies: [], given: [], requests: [] };
  const server = createServer(async (request, response) => {
    model.requests.push(await json(request));
    const reply = model.replies.shift();
    if (!reply) return response.writeHead(400).end('{"error": {"message": "no reply is prepared"}}');
    model.given.push(reply);
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    if (reply.tool) {
      const call = { index: 0, id: `call_${model.requests.length}`, type: "function", function: { name: reply.tool, arguments: JSON.stringify(reply.args) } };
      send({ choices: [{ delta: { tool_calls: [call] } }] });
    } else {
      for (const piece of reply) {
        if (typeof piece === "string") send({ choices: [{ delta: { content: piece } }] });
        else await piece;
      }
    }
    send({ choices: [{ delta: {}, finish_reason: "stop" }], usage: { prompt_tokens: 600, completion_tokens: 20 } });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { model, server };
}

export async function rig(test, source, file, ...options) {
  const folder = await mkdtemp(join(tmpdir(), "agentml dev "));
  await cp(source, folder, { recursive: true, filter: (path) => !path.endsWith("node_modules") });
  const { model, server } = await serveModel();
  const env = { ...process.env, OPENAI_API_KEY: "none", OPENAI_BASE_URL: `http://127.0.0.1:${server.address().port}/v1`, AGENTML_MODEL: "" };
  const dev = spawn(TEST_AGENTML, ["dev", file, ...options], { cwd: folder, env, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(dev, "exit");
  const args = ["--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const launching = chromium.launch({ executablePath: TEST_CHROMIUM, args });
  test.after(async () => {
    dev.kill();
    await Promise.all([exited, launching.then((browser) => browser.close())]);
    server.close().closeAllConnections();
    await rm(folder, { recursive: true });
  });
  const [line] = await Promise.race([once(createInterface(dev.stdout), "line"), exited]);
  assert.equal(typeof line, "string", "agentml dev has ended");
  const url = line.replace("Open ", "");

  const page = await (await launching).newPage({ viewport: { width: 1440, height: 860 } });
  page.setDefaultTimeout(90_000);
  const mishaps = [];
  page.on("pageerror", (error) => mishaps.push(error.message));
  page.on("console", (message) => message.type() === "error" && mishaps.push(message.text()));
  page.on("dialog", (dialog) => mishaps.push(`a script ran: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith(url) || mishaps.push(`fetched ${request.url()}`));
  await page.goto(url);
  await page.locator("#status.live, #status.failed").waitFor({ timeout: FIRST_BUILD });
  assert.equal(await page.locator("#status").innerText(), "Live", await page.locator("#problems").textContent());

  return {
    page,
    model,
    url,
    folder,
    mishaps,
    /** Runs another command in the same folder and on the same model, and fails unless that succeeds. */
    agentml: (...words) => promisify(execFile)(TEST_AGENTML, words, { cwd: folder, env }),
    /** Saves as many editors do, by putting a new file in the old one's place. */
    async edit(name, from, to) {
      const path = join(folder, name);
      const text = await readFile(path, "utf8");
      assert.ok(text.includes(from), `${name} has no ${from}`);
      await writeFile(`${path}~`, text.replaceAll(from, to));
      await rename(`${path}~`, path);
    },
    async photograph(name, colorScheme = "light") {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(TEST_SCREENSHOTS, `${name}.png`) });
    },
    async expectActive(...states) {
      await page.getByRole("img", { name: `The chart. Active states: ${states.join(", ")}`, exact: true }).waitFor();
      assert.deepEqual(await page.locator(".state.active").evaluateAll((all) => all.map((state) => state.dataset.id)), states);
    },
  };
}
