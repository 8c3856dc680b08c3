import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { cp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { rig } from "./rig.js";

const { TEST_CHECKOUT, TEST_SAVED } = process.env;
const PRIVATE_ID = "customer-8841";

test("a support conversation", async (t) => {
  const source = join(TEST_CHECKOUT, "examples/support");
  const { page, model, url, folder, mishaps, agentml, edit, photograph, expectActive } = await rig(t, source, "support.aml", "--tools", "results.yaml");
  const [log, details] = [page.locator("#lines"), page.locator("#details")];
  const say = async (text, ...replies) => {
    model.replies.push(...replies);
    await page.getByLabel("Message").fill(text);
    await page.keyboard.press("Enter");
  };
  const see = (text) => log.getByText(text).last().waitFor();
  const chooseStep = (number) => page.locator("#steps li").nth(number - 1).click();

  await t.test("nothing is served without the secret", async () => {
    const { origin } = new URL(url);
    assert.match(origin, /^http:\/\/127\.0\.0\.1:\d+$/);
    const wrong = url.replace(/.\/$/, (end) => (end === "0/" ? "1/" : "0/"));
    const restart = { method: "POST", headers: { "content-type": "application/json" }, body: '{"action": "restart"}' };
    for (const base of [`${origin}/`, `${origin}//`, wrong]) {
      const responses = await Promise.all([fetch(base), fetch(`${base}updates`), fetch(`${base}act`, restart)]);
      assert.deepEqual(responses.map(({ status }) => status), [404, 404, 404]);
    }
  });

  await t.test("a reply streams, and signing in lights another state", async () => {
    await expectActive("serving", "anonymous");
    let release;
    const held = new Promise((resolve) => (release = resolve));
    await say("Hi, I am ada@example.com. My code is 4711.", { tool: "sign_in", args: { email: "ada@example.com", code: "4711" } }, ["Hello Ada! ", held, "How can I help?"]);
    await page.locator(".draft").getByText("Hello Ada!").waitFor();
    release();
    await see("Hello Ada! How can I help?");
    await expectActive("serving", "known");
  });

  await t.test("a refusal has its reason, and staff allow a call whose result is then typed", async () => {
    const refund = (cents) => ({ tool: "refund", args: { order_id: "B-42", cents } });
    await say("B-42 arrived broken. I want $500 back.", refund(50000), refund(48000), ["It cost $480. I have asked our staff to refund that."]);
    await see("I have asked our staff");
    await page.locator("#steps li", { hasText: "refusal" }).click();
    await details.getByText("At most 48000 cents can be refunded.").waitFor();
    await page.locator("#steps").press("End");
    await page.getByLabel("Message").click();
    await details.getByText("The model's reply").waitFor();
    await photograph("support-light");
    await photograph("support-dark", "dark");

    model.replies.push(["The money is on its way."]);
    await page.getByRole("button", { name: "Allow" }).click();
    const result = page.getByRole("textbox", { name: "Result of refund" });
    await result.fill('{"refunded": ');
    await result.press("Enter");
    await page.getByText("that is not JSON").waitFor();
    assert.match(await page.locator(".card.question").innerText(), /"customer_id":"<private>"/);
    await result.fill('{"refunded": 48000}');
    await result.press("Enter");
    await see("The money is on its way.");
    assert.ok(await page.locator("#scroller").evaluate((own) => own.scrollHeight - own.scrollTop - own.clientHeight < 24));
  });

  await t.test("a step has its data, its tokens, and the very request", async () => {
    await details.getByText("The body of the HTTP request").click();
    assert.deepEqual(JSON.parse(await details.locator(".body").innerText()), model.requests.at(-1));
    assert.deepEqual(await details.locator("dt, dd").allInnerTexts(), ["customer_id", "private", "refunded", "48000"]);
    assert.equal(await details.locator(".reply").innerText(), "The money is on its way.");
    await details.getByText("600 in, 20 out").waitFor();
    const spent = (600 * model.requests.length).toLocaleString("en");
    await page.locator("#tokens", { hasText: `${spent} in` }).waitFor();
  });

  await t.test("a private value never reaches the browser", async () => {
    const serials = await page.locator("#steps li").evaluateAll((all) => all.map(({ id }) => Number(id.slice(5))));
    const inspect = async (step) => {
      const body = JSON.stringify({ action: "inspect", step });
      return (await fetch(`${url}act`, { method: "POST", headers: { "content-type": "application/json" }, body })).text();
    };
    const everything = (await Promise.all(serials.map(inspect))).join() + (await page.content());
    assert.ok(everything.includes("customer_id") && !everything.includes(PRIVATE_ID));
  });

  await t.test("it is saved as a recording, which is never overwritten", async () => {
    await page.getByRole("button", { name: "Save as a test" }).click();
    await page.getByLabel("Name").fill("../refund");
    await page.keyboard.press("Enter");
    await page.getByText("a name starts with a letter").waitFor();
    await page.getByLabel("Name").fill("refund");
    await page.keyboard.press("Enter");
    // The script that runs this then compiles the test, and replays the recording.
    await writeFile(join(TEST_SAVED, "refund.rs"), await page.locator("dialog .test").innerText());
    await cp(join(folder, "tests"), join(TEST_SAVED, "tests"), { recursive: true });
    const recording = await readFile(join(folder, "tests/recordings/refund.jsonl"), "utf8");
    assert.equal(recording.trim().split("\n").length, 1 + model.requests.length);
    await photograph("saved");
    await page.keyboard.press("Enter");
    await page.getByText("is there already").waitFor();
    await page.keyboard.press("Escape");
  });

  await t.test("it is added to the file of cases, and passes when the model does the same again", async () => {
    const dialog = page.getByRole("dialog", { name: "Save as a case" });
    const save = dialog.getByRole("button", { name: "Save" });
    await page.getByRole("button", { name: "Save as a case" }).click();
    await dialog.getByLabel("What it shows").fill("staff: a large refund");
    await save.click();
    await dialog.getByText("may hold private data").waitFor();
    await dialog.getByRole("checkbox").check();
    await save.click();
    await dialog.getByText("refund: {order_id: B-42, cents: 48000}").waitFor();
    await photograph("saved-case");
    await save.click();
    await dialog.getByText("a case of that name already").waitFor();
    await page.keyboard.press("Escape");
    assert.ok(!(await readFile(join(folder, "support.eval.yaml"), "utf8")).includes(PRIVATE_ID));

    model.replies.push(...model.given);
    const { stdout } = await agentml("eval", "support.eval.yaml", "--case", "staff: a large", "--repeats", "1");
    assert.match(stdout, /staff: a large refund +1\/1 /);
    assert.deepEqual(model.replies, []);
  });

  await t.test("markup stays text, from the person and from the model", async () => {
    const [typed, answered] = ["<script>alert(1)</script>", '<img src="x" onerror="alert(2)"> & <b>bold</b>'];
    await say(typed, [answered]);
    await see("bold");
    assert.deepEqual((await log.locator(".bubble p").allInnerTexts()).slice(-2), [typed, answered]);
    await details.getByText(typed).first().waitFor();
    assert.equal(await page.locator("main script, main img, main p b").count(), 0);
  });

  await t.test("an edit keeps the conversation, and the model gets the new text", async () => {
    await writeFile(join(folder, "support.md"), "Answer like a pirate.");
    await see("The edit is live.");
    await say("Thanks!", ["Arr."]);
    await see("Arr.");
    const { messages } = model.requests.at(-1);
    assert.equal(messages[0].content, "Answer like a pirate.");
    assert.match(messages[1].content + messages[2].content, /My code is 4711/);
  });

  await t.test("a broken policy shows, with its path on the chart, while the last good version runs", async () => {
    const door = '<transition event="guest" rs:from="customer" target="browsing"/>';
    await edit("support.aml", '<state id="anonymous">', `<state id="anonymous">${door}`);
    await page.locator("#problems").getByText("there is no state `browsing`").first().waitFor();
    await expectActive("serving", "known");

    await edit("support.aml", '<state id="known">', '<state id="browsing"><transition event="account" rs:from="customer" target="known"/></state>\n<state id="known">');
    await page.locator("#problems [open] summary", { hasText: "can be called before `done.tool.sign_in`" }).waitFor();
    await page.locator(".badges > *").nth(3).waitFor();
    assert.deepEqual(await page.locator(".faulty > .title, .faulty > .name").allTextContents(), ["serving", "get_order", "guest", "account"]);
    await photograph("policy");
    await say("Are you still there?", ["Aye."]);
    await see("Aye.");

    await edit("support.aml", 'event="account" rs:from="customer" target="known"', 'event="account" rs:from="customer" target="anonymous"');
    await log.getByText("The edit is live.").nth(1).waitFor();
    await expectActive("serving", "known");
    await photograph("five-states");
  });

  await t.test("going back forgets what followed, and the clock voids an approval", async () => {
    await log.getByText("I have asked our staff").click();
    await page.getByRole("button", { name: "Go back to here" }).click();
    await page.getByRole("button", { name: "Allow" }).waitFor();
    assert.doesNotMatch(await log.innerText(), /money is on its way/);

    model.replies.push(["Nobody has answered."]);
    await page.getByRole("button", { name: "To next timer (3d)" }).click();
    await see("Nobody has answered.");
    assert.equal(await page.locator("#now").innerText(), "+3d");
    assert.equal(await page.locator(".card").count(), 0);
    assert.doesNotMatch(JSON.stringify(model.requests.at(-1)), /money is on its way/);
  });

  await t.test("the keyboard alone denies a call", async () => {
    await say("Cancel A-17.", { tool: "cancel_order", args: { order_id: "A-17" } }, ["I have left it."]);
    await page.getByRole("button", { name: "Deny" }).waitFor();
    for (let press = 0; press < 4; press++) await page.keyboard.press("Shift+Tab");
    await page.keyboard.type("Changed my mind");
    await page.keyboard.press("Enter");
    await see("I have left it.");
    assert.match(JSON.stringify(model.requests.at(-1).messages.at(-1)), /Denied.*Changed my mind/);
  });

  await t.test("going back to a question for the model asks it again, and the chart can end", async () => {
    model.replies.push({ tool: "hand_over", args: { summary: "They want a person." } });
    await chooseStep(2);
    await expectActive("serving", "anonymous");
    await page.getByRole("button", { name: "Go back to here" }).click();
    await expectActive("handed_over");
    assert.ok(await page.getByLabel("Message").isDisabled());
  });

  await t.test("an edit that would strand the conversation waits, and loses no step", async () => {
    const before = await log.innerText();
    await edit("support.aml", 'handed_over"', 'escalated"');
    await page.locator("#problems").getByText(/handed_over[^]*Go back to an earlier step/).waitFor();
    assert.equal(await log.innerText(), before);

    model.replies.push({ tool: "hand_over", args: { summary: "They want a person." } });
    await chooseStep(2);
    await page.getByRole("button", { name: "Go back to here" }).click();
    await expectActive("escalated");
    await page.reload();
    await see("entered escalated");
  });

  assert.deepEqual(mishaps, []);
});

test("a chart of fifty states", async (t) => {
  const { page, mishaps, photograph, expectActive } = await rig(t, import.meta.dirname, "claim.aml");
  assert.equal(await page.locator(".state").count(), 50);
  for (const event of ["greeting.done", "identity.done", "policy.done", "incident.done", "photos.done", "confirm", "screening.clear"]) {
    await page.getByLabel("As").first().selectOption(event);
    await page.getByRole("button", { name: "Send" }).click();
    await page.locator("#lines").getByText(event).waitFor();
  }
  await expectActive("open", "assessment", "damage", "estimate", "fraud", "fraud_done", "liability", "statements", "medical", "consent");
  await page.getByRole("button", { name: "Wide" }).click();
  await photograph("fifty-states");
  await page.locator("#canvas").press("0");
  await photograph("fifty-states-whole", "dark");

  const overflowing = await page.locator("#canvas g:has(> .back)").evaluateAll((all) =>
    all.filter((part) => part.getBBox().width > part.querySelector(".back").getBBox().width + 1).map((part) => part.textContent),
  );
  assert.deepEqual(overflowing, []);
  assert.deepEqual(mishaps, []);
});

test("a chart that goes round by itself is paused, and still takes an edit", async (t) => {
  const { page, mishaps, edit } = await rig(t, import.meta.dirname, "polling.aml", "--tools", "polling.yaml");
  await page.getByRole("button", { name: "Go on" }).waitFor();
  assert.equal(await page.locator("#steps li").count(), 101);
  await page.getByRole("button", { name: "Go on" }).click();
  await page.locator("#steps li").nth(200).waitFor();
  await edit("polling.aml", 'target="polling"/>', 'target="polling"><log expr="1"/></transition>');
  await page.getByText("The edit is live.").waitFor();

  // This version cannot start, which must not cost the conversation.
  await edit("polling.aml", '<state id="polling">', '<state id="spinning"><transition target="spinning"/><transition event="go" target="polling"/></state><state id="polling">');
  await page.locator("#problems").getByText("eventless-cycle").first().waitFor({ state: "attached" });
  await page.locator("#status.live").waitFor();
  await page.getByRole("button", { name: "Start again" }).click();
  await page.locator("#clock .refusal", { hasText: "spinning" }).waitFor();
  assert.ok((await page.locator("#steps li").count()) > 200);
  assert.deepEqual(mishaps, []);
});

for (const isLive of [false, true]) {
  test(`calls that change something are ${isLive ? "made with --live" : "held back"}`, async (t) => {
    const options = ["--mcp-env", "DEPOT", ...(isLive ? ["--live"] : [])];
    process.env.DEPOT = "Leeds";
    const { page, model, folder, mishaps, edit } = await rig(t, join(import.meta.dirname, "warehouse"), "warehouse.aml", ...options);
    const see = (text) => page.locator("#lines").getByText(text).waitFor();
    const standIn = async (name, result) => {
      if (isLive) return;
      await page.getByRole("textbox", { name: `Result of ${name}` }).fill(result);
      await page.getByText("it is made only with --live").waitFor();
      await page.getByRole("button", { name: "Give result" }).click();
    };

    model.replies.push({ tool: "stock", args: { item: "lamp" } }, { tool: "ship", args: { item: "lamp" } }, ["It is on its way."]);
    await page.getByLabel("Message").fill("Ship a lamp.");
    await page.keyboard.press("Enter");
    await see("7 in Leeds");
    await standIn("ship", "Shipped.");
    await see("It is on its way.");
    assert.equal(existsSync(join(folder, "shipped.txt")), isLive);

    await page.getByLabel("As").first().selectOption("note");
    await page.getByLabel("Message").fill("fragile");
    await page.keyboard.press("Enter");
    await standIn("memory:put", "");
    await see(isLive ? "last: FRAGILE" : "last: null");

    // An edit waits for the call that is under way, so that nothing is done twice.
    let release;
    model.replies.push(["One moment. ", new Promise((resolve) => (release = resolve)), "Done."]);
    await page.getByLabel("As").first().selectOption("clerk.message");
    await page.getByLabel("Message").fill("Anything else?");
    await page.keyboard.press("Enter");
    await edit("warehouse.aml", "toUpperCase", "toLowerCase");
    await page.getByText("The edit goes live when no call is under way").waitFor();
    release();
    await see("The edit is live.");
    assert.equal(model.requests.length, 4);
    assert.deepEqual(mishaps, []);
  });
}
