/** The packaged extension in code-server. The tests share one window, and run in order. */

import assert from "node:assert/strict";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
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
  const box = (name: string) => code.view().getByRole("button", { name, exact: true });
  const lens = (title: string | RegExp) =>
    code.page.locator(".codelens-decoration a:visible", { hasText: title }).first();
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

  step(
    "once trusted, a program that is missing or cannot start is named, and can be tried again",
    async () => {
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
      const program = path.join(code.folder, "broken");
      const failing = "#!/bin/sh\necho \"No module named 'numpy'\" >&2\nexit 1\n";
      writeFileSync(program, failing, { mode: 0o755 });
      setWorkspaceSettings({ "irlens.path": "broken" });
      const failure = code.notification(/broken could not start: No module named 'numpy'/);
      await failure.waitFor();
      assert.equal(await code.page.getByText("Pending response").count(), 0);
      writeFileSync(program, '#!/bin/sh\nexec irlens "$@"\n');
      await failure.getByRole("button", { name: "Try Again" }).click();
      await code.openModel("misspelt-type.xml");
    },
  );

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

  step(
    "a fix of an ONNX file is on its line, and the new file opens and takes the next",
    async () => {
      await code.openModel("blockers.onnx");
      await lens(/Fix: .*\[0,6\]/).click();
      await code.page.locator(".tab.active", { hasText: "blockers-fixed.onnx" }).waitFor();
      await code.text(/first\s=\sReshape.*\[N,6\]/).waitFor();
      await lens(/Fix: .*\[0,3,2\]/).click();
      await code.text(/second\s=\sReshape.*\[N,3,2\]/).waitFor();
      const files = readdirSync(code.folder).filter((name) => name.startsWith("blockers"));
      assert.deepEqual(files.sort(), ["blockers-fixed.onnx", "blockers.onnx"]);
    },
  );

  step("its tab and its graph survive a restart of the server and a reload", async () => {
    await code.menu("Show the graph");
    await node("first").waitFor();
    await code.command("irlens: Restart Server");
    await Promise.all([code.page.waitForEvent("load"), code.command("Developer: Reload Window")]);
    await code.text(/second\s=\sReshape.*\[N,3,2\]/).waitFor();
    await node("second").waitFor();
  });

  step("a transformer opens as its blocks, which show the worst inside them", async () => {
    await code.openModel("transformer.xml");
    await code.menu("Show the graph");
    await box("model.layers.2").filter({ hasText: "block 3 of 12" }).click();
    await box("model.layers.2.self_attn").click();
    await code.view().getByText("layers.2: k_proj", { exact: true }).waitFor();
    await code.view().getByRole("button", { name: "Close all" }).click();
    await box("model.layers.2.self_attn").waitFor({ state: "detached" });
    await code.view().getByRole("searchbox").fill("layers.9 v_proj");
    await code.view().getByText("1 found").waitFor();
    await code.view().getByRole("searchbox").press("Enter");
    await code.text("layers.9.self_attn.v_proj").waitFor();
    await code.menu("Precision...");
    await code.pick("f16");
    await colourBy("range");
    await box("model.layers.7")
      .filter({ hasText: /\d (NaN|Inf)/ })
      .waitFor();
    await code.view().getByRole("button", { name: "Go to worst" }).click();
    await code.view().locator("footer .name", { hasText: "layers.7.mlp.up_proj" }).waitFor();
    await code.screenshot("modules");
  });

  step("a view says when the settings have outdated it, and Run is for its own model", async () => {
    writeFileSync(path.join(code.folder, "irlens.toml"), "seed = 5\n");
    await code.view().getByText("Outdated: the input has changed").waitFor();
    assert.equal(
      await code
        .view()
        .getByText(/\d (NaN|Inf)/)
        .filter({ visible: true })
        .count(),
      0,
    );
    await code.command("View: Focus First Editor Group");
    await code.page.keyboard.press("Control+p");
    await code.pick("wrong-stride.xml");
    await code.status.filter({ hasText: "declared" }).waitFor();
    await code.view().getByRole("searchbox").click();
    await code.status.filter({ hasText: "f16" }).waitFor();
    await code.menu("Run");
    await code.view().getByText("Outdated").waitFor({ state: "detached" });
    rmSync(path.join(code.folder, "irlens.toml"));
  });

  step("a profile colours the graph, and a model that does not fail is not reduced", async () => {
    await code.openModel("pinned-batch.xml");
    await code.menu("Show the graph");
    await code.menu("Profile");
    await colourBy("time on the engine");
    await code.view().getByRole("option").filter({ hasText: /\d ms/ }).first().waitFor();
    await code.menu("Reduce to a reproducer...");
    await code.pick("OpenVINO");
    await code.notification("nothing to reduce").waitFor();
  });

  step("a decoder runs on a text, and the tensor view names its tokens", async () => {
    await code.openModel("decoder.xml");
    await code.menu("Input...");
    await code.pick("Text...");
    await code.answer("Text", "the cat sat");
    await code.status.filter({ hasText: "text" }).waitFor();
    await code.menu("Input...");
    await code.pick("Steps...");
    await code.answer("Steps", "3");
    await code.status.filter({ hasText: "text, 3 steps" }).waitFor();
    await code.goTo('name="logits');
    await code.menu("Show the values");
    await code.view().getByText("Step 3 of 3").waitFor();
    for (const step of [2, 1]) {
      await code.view().getByRole("button", { name: "Previous step" }).click();
      await code.view().getByText(`Step ${step} of 3`).waitFor();
    }
    const labels = await code.view().locator(".tokens span").allTextContents();
    assert.deepEqual(
      labels.map((label) => label.trim()),
      ["the", "cat", "sat"],
    );
    await code.screenshot("tokens");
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

  step(
    "of 5,000 layers the graph opens the block at the cursor, and a run can be cancelled",
    async () => {
      await code.openModel("deep.xml");
      await code.menu("Show the graph");
      await code.view().getByText("5,002 layers").waitFor();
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
    },
  );

  if (process.env.IRLENS_EXPORTS) {
    step("a real decoder shows where its values are largest", async () => {
      await code.openModel("real/smollm2.xml");
      await code.menu("Run");
      await ran();
      await code.menu("Show the graph");
      await colourBy("range");
      await box("model.layers.2").filter({ hasText: / to / }).waitFor();
      await code.screenshot("decoder");
      await code.view().getByRole("searchbox").fill("layers.11 down_proj");
      await code
        .view()
        .getByText(/\d found/)
        .waitFor();
      await code.view().getByRole("searchbox").press("Enter");
      await code.view().locator("footer .name", { hasText: "layers.11.mlp.down_proj" }).waitFor();
      await code.command("Notifications: Clear All Notifications");
      await code.goTo('name="__module.model.layers.11.mlp.down_proj/ov_ext::linear/MatM');
      await code.page.keyboard.press("Home");
      await code.page.keyboard.press("ArrowRight");
      await code.hover("Last run");
      await code.screenshot("transformer");
    });
  }
});
