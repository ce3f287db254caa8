/** The status bar item, which shows the active model's settings and opens a menu of commands. */

import * as vscode from "vscode";
import type { Chooser } from "./choices";
import { currentDocument, fileName, isModel } from "./documents";
import { sentence } from "./messages";
import type { Settings } from "./protocol";
import type { Server } from "./server";

export class Status {
  private readonly item = vscode.window.createStatusBarItem(
    "irlens",
    vscode.StatusBarAlignment.Left,
  );
  private updates = 0;

  constructor(
    private readonly server: Server,
    private readonly chooser: Chooser,
  ) {
    this.item.name = "irlens";
  }

  /** `focused` is the model of the view that has the focus. */
  async update(focused: vscode.Uri | undefined): Promise<void> {
    const document = currentDocument(focused);
    const update = ++this.updates;
    const { item } = this;
    if (this.server.isStarting) {
      Object.assign(item, {
        text: "$(loading~spin) irlens",
        tooltip: "Starting the server",
        command: undefined,
      });
      return item.show();
    }
    const [answer] = await Promise.allSettled([
      document && isModel(document) && this.chooser.apply(document.uri),
    ]);
    if (update !== this.updates) {
      return;
    }
    const settings = answer.status === "fulfilled" && answer.value;
    void vscode.commands.executeCommand("setContext", "irlens.isModel", !!settings);
    if (answer.status === "rejected") {
      item.text = "$(error) irlens";
      item.tooltip = `${sentence(answer.reason)}\nClick to restart the server.`;
      item.command = "irlens.editor.restart";
    } else if (settings) {
      item.text = `$(eye) irlens: ${settings.device}, ${settings.precision}, ${describeInput(settings)}`;
      item.tooltip = "Device, precision and input. Click to run the model or to change them.";
      item.command = "irlens.editor.menu";
    } else {
      return item.hide();
    }
    item.show();
  }

  dispose(): void {
    this.item.dispose();
  }
}

export async function showMenu(settings: Settings): Promise<void> {
  const source = settings.source && fileName(settings.source);
  const entries = [
    ["run", "$(play) Run"],
    ["check", "$(verified) Check with an engine..."],
    ["profile", "$(watch) Profile"],
    ["reduce", "$(bug) Reduce to a reproducer..."],
    ["showGraph", "$(type-hierarchy-sub) Show the graph"],
    ["showTensor", "$(graph) Show the values of the layer at the cursor"],
    ...(source ? [["compare", "$(git-compare) Compare with the source", source]] : []),
    ["chooseSource", `$(git-compare) Compare with ${source ? "another" : "a"} source...`],
    ["chooseInput", "$(file-media) Input...", describeInput(settings)],
    ["choosePrecision", "$(symbol-number) Precision...", settings.precision],
    ["chooseDevice", "$(chip) Device...", settings.device],
    ["anyBatch", "$(layers) Make the batch dynamic"],
    ["upgrade", "$(arrow-up) Upgrade to IR v11"],
  ];
  const items = entries.map(([id, label = "", description]) => ({ id, label, description }));
  const picked = await vscode.window.showQuickPick(items, { title: "irlens" });
  if (picked) {
    await vscode.commands.executeCommand(`irlens.editor.${picked.id}`);
  }
}

function describeInput({ input, prompts, promptFile, steps }: Settings): string {
  const files = input.length > 1 ? `${input.length} input files` : input[0];
  const given = prompts.length ? "text" : fileName(promptFile ?? files ?? "random input");
  return steps > 1 ? `${given}, ${steps} steps` : given;
}
