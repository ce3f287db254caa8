/** The packaged extension in code-server. The tests share one window, and run in order. */

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import { after, before, describe, it } from "node:test";
import { CHROMIUM, CODE_SERVER, Workbench } from "./workbench";

const isRequired = process.env.IRLENS_REQUIRE_EDITORS === "1";
const skip =
  !(CODE_SERVER && CHROMIUM) && !isRequired && "code-server and chromium must be on PATH";

describe("in code-server", { skip }, () => {
  let code: Workbench;
  let hasFailed = false;
  const node = (name: string) => code.view().getByRole("option", { name, exact: true });
  const selected = (name: string) =>
    code.view().getByRole("option", { name, exact: true, selected: true });
  const squiggle = (kind: string) =>
    code.page.locator(`.editor-instance .squiggly-${kind}`).first();
  const colourBy = (name: string) => code.view().getByLabel("Colour by").selectOption(name);
  const ran = () => code.page.locator(".statusbar-item", { hasText: /Ran \d+ layers/ }).waitFor();

  function step(title: string, work: () => Promise<void>): void {
    it(title, async (test) => {
      if (hasFailed) {
        return test.skip("an earlier step has left the window in an unknown state");
      }
      try {
        await work();
      } catch (error) {
        hasFailed = true;
        await code.page.screenshot({ path: `build/screenshots/failed ${title}.png` });
        throw error;
      }
    });
  }

  function setWorkspaceSettings(settings: object): void {
    mkdirSync(path.join(code.folder, ".vscode"), { recursive: true });
    writeFileSync(path.join(code.folder, ".vscode", "settings.json"), JSON.stringify(settings));
  }

  before(async () => {
    assert(CODE_SERVER && CHROMIUM, "code-server and chromium must be on PATH");
    code = new Workbench();
    setWorkspaceSettings({ "irlens.path": "tools/irlens" });
    await code.start();
  });
  after(() => code.stop());

  step("an untrusted workspace is checked, but chooses no server and runs nothing", async () => {
    await code.openModel("misspelt-type.xml");
    await code.menu("Run");
    await code.notification("only in a trusted workspace").waitFor();
  });

  step("once trusted, a wrong setting is reported, and mending it starts the server", async () => {
    await code.command("Workspaces: Manage Workspace Trust");
    await code.page
      .getByRole("button", { name: /^Trust/ })
      .first()
      .click();
    await code.page.getByText("You trust this folder").waitFor();
    await code.page.keyboard.press("Escape");
    // Escape also hides a message that came quickly.
    await code.command("Notifications: Show Notifications");
    await code.notification("irlens.path names tools/irlens").waitFor();
    await code.command("Notifications: Clear All Notifications");
    setWorkspaceSettings({});
    await code.openModel("misspelt-type.xml");
  });

  step("a squiggle goes with its quick fix", async () => {
    await code.goTo("RelL");
    await squiggle("error").waitFor();
    // Lenses move the text when they appear, which closes a hover.
    await code.page.locator(".codelens-decoration a:visible").first().waitFor();
    // Not the light bulb: VS Code drops the actions of its open menu whenever it asks for them
    // again, and nothing shows when it will. The hover's menu keeps its own.
    const hover = await code.hover("(opset1)");
    await hover.getByText("Quick Fix...").click();
    await code.page
      .locator(".action-widget .monaco-list-row.focused", { hasText: "Change the type to ReLU" })
      .waitFor();
    await code.page.keyboard.press("Enter");
    await code.text('name="conv1/relu" type="ReLU"').waitFor();
    await squiggle("error").waitFor({ state: "detached" });
    await code.save();
  });

  step("after a run from the code lens, hover shows statistics", async () => {
    await code.goTo("<net");
    await code.page.locator(".codelens-decoration a", { hasText: /^Run$/ }).click();
    await ran();
    await code.goTo('name="conv1/re');
    const hover = await code.hover("Last run");
    assert.match(await hover.innerText(), /min 0\s+max \d.*\sNaN 0/s);
    await code.screenshot("hover");
  });

  step("other XML is left alone", async () => {
    await code.open("pom.xml");
    await code.text("<project>").waitFor();
    await code.status.waitFor({ state: "hidden" });
  });

  step("a node leads to its text, and the cursor to its node", async () => {
    await code.openModel("wrong-stride.xml");
    await code.menu("Show the graph");
    await node("dense").click();
    await code.text('name="dense" type="MatMul"').waitFor();
    await code.goTo('name="conv1" ');
    await selected("conv1").waitFor();
    await code
      .view()
      .locator("footer", { hasText: /error: .*dense/ })
      .waitFor();
    assert.equal(await node("conv1/weights").count(), 0);
    await code.screenshot("graph");
    await code.view().getByRole("listbox").press("ArrowDown");
    await selected("conv1/relu").waitFor();
    await code.view().getByLabel("Constants").check();
    await node("conv1/weights").waitFor();
  });

  step("a layer called <script> is text in both views", async () => {
    const name = "<script><img src=x>";
    await code.openModel("markup.xml");
    await code.menu("Show the graph");
    await node(name).click();
    await code.view().locator("footer .name", { hasText: name }).waitFor();
    assert.equal(await code.view().locator("body script, img").count(), 0);
    await code.view().getByRole("button", { name: "Show values" }).click();
    await code.view().getByRole("heading", { name }).waitFor();
    assert.equal(await code.view().locator("body script, img").count(), 0);
  });

  step("a view may load nothing and run no other script", async () => {
    const allowed = await code
      .view()
      .locator("body")
      .evaluate(async (body) => {
        const script = document.createElement("script");
        script.text = "document.body.id = 'ran'";
        body.append(script);
        const [fetched] = await Promise.allSettled([fetch("data:,")]);
        return { ran: body.id === "ran", fetched: fetched.status === "fulfilled" };
      });
    assert.deepEqual(allowed, { ran: false, fetched: false });
  });

  step("an ONNX file opens as text, and a feature map marks its NaN", async () => {
    await code.openModel("detector.onnx");
    await code.text("root = Sqrt(shifted)").waitFor();
    await code.menu("Input...");
    await code.pick("File for image...");
    await code.choose("circles.npy");
    await code.status.filter({ hasText: "circles.npy" }).waitFor();
    await code.menu("Show the graph");
    await colourBy("range");
    await code.view().getByRole("button", { name: "Go to worst" }).click();
    await selected("root")
      .filter({ hasText: /\d+ NaN/ })
      .waitFor();
    await code.screenshot("range");
    await node("root").dblclick();
    const map = code.view().locator("figure", { hasText: "channel 5 NaN" }).locator("canvas");
    const marked = await map.evaluate((canvas: HTMLCanvasElement) => {
      const { data } = canvas.getContext("2d")!.getImageData(0, 0, canvas.width, canvas.height);
      return data.filter(
        (red, at) => at % 4 === 0 && red > 200 && data[at + 1]! < 60 && data[at + 2]! > 180,
      ).length;
    });
    assert.equal(await code.view().locator(".numbers .fault").innerText(), `NaN ${marked}`);
    await code.view().getByLabel("Scale each channel").check();
    await code.screenshot("tensor");

    const pixels = () => map.evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL());
    const dark = await pixels();
    await code.setTheme("light");
    await code.view().locator("body.vscode-light").waitFor();
    assert.notEqual(await pixels(), dark);
    await code.setTheme("dark");
  });

  step("a binary file that is no model says so", async () => {
    await code.open("empty.pb");
    await code.view().getByText("empty.pb is not a model").waitFor();
  });

  step("a comparison asks for the source, and shows both sides with their difference", async () => {
    await code.openModel("detector.xml");
    await code.menu("Input...");
    await code.pick("File for image...");
    await code.choose("circles.npy");
    await code.status.filter({ hasText: "circles.npy" }).waitFor();
    await code.page.locator(".codelens-decoration a", { hasText: "Compare" }).click();
    await code.choose("detector.onnx");
    await code.page
      .locator(".codelens-decoration a", { hasText: "Compare with detector.onnx" })
      .waitFor();
    await code.menu("Show the graph");
    await colourBy("error");
    await node("edges").filter({ hasText: /\d%/ }).waitFor();
    await code.command("Notifications: Clear All Notifications");
    await code.view().getByRole("button", { name: "Go to worst" }).click();
    await selected("edges").waitFor();
    await code.screenshot("error");
    await code.view().getByRole("button", { name: "Show values" }).click();
    await code.view().getByRole("heading", { name: "difference" }).waitFor();
    assert.equal(await code.view().locator("canvas").count(), 3 * 12);
    await code.screenshot("comparison");
  });

  step("the menu sets the device and the precision, and makes the batch dynamic", async () => {
    await code.openModel("pinned-batch.xml");
    await code.menu("Precision...");
    await code.pick("bf16");
    await code.status.filter({ hasText: "bf16" }).waitFor();
    await code.menu("Device...");
    await code.pick("gpu");
    await code.status.filter({ hasText: "gpu, bf16" }).waitFor();
    await code.menu("Make the batch dynamic");
    await code.text('shape="?,3,16,16"').waitFor();
    await code.save();
  });

  step("an upgrade opens the new file", async () => {
    await code.openModel("legacy-flatten.xml");
    await code.menu("Upgrade");
    await code.text('version="11"').waitFor();
  });

  step("of 5,000 layers the graph shows a neighbourhood, and a run can be cancelled", async () => {
    await code.openModel("deep.xml");
    await code.menu("Show the graph");
    await code.view().getByText("120 of 5,002 layers").waitFor();
    await code.goTo('name="block900/add');
    await selected("block900/add").waitFor();
    await code.screenshot("deep");
    await code.menu("Run");
    const progress = code.notification("Running the model");
    await progress.getByRole("button", { name: "Cancel" }).click();
    await progress.waitFor({ state: "detached" });
    // Jobs take turns, so this one shows that the run is over.
    await code.goTo('name="x"');
    await code.menu("Show the values");
    await code.view().locator("canvas").waitFor();
    await code.page.locator(".tab", { hasText: "Values of x" }).click({ button: "middle" });
    await code.page.locator("iframe.webview").nth(1).waitFor({ state: "detached" });
    await colourBy("time");
    await code.view().getByRole("button", { name: "Run to see" }).waitFor();
  });
});
