/** The input, precision, device and source that the user picks for a model. They outlive the window. */

import * as vscode from "vscode";
import { fileName } from "./documents";
import type { Choices, Settings } from "./protocol";
import type { Server } from "./server";

const FROM_FILE = "Back to the default";
const NO_INPUT = { input: undefined, prompt: undefined };
const PRECISIONS: Record<string, string> = {
  declared: "the types in the file",
  f16: "simulated",
  bf16: "simulated",
};

export class Chooser {
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changes.event;

  constructor(
    private readonly server: Server,
    private readonly memory: vscode.Memento,
  ) {}

  /** Tells the server of the choices. Null if the document is no model. */
  apply(uri: vscode.Uri, choices = this.chosen(uri)): Promise<Settings | null> {
    return this.server.execute("irlens.configure", [uri.toString(), choices]);
  }

  async settings(uri: vscode.Uri): Promise<Settings> {
    const settings = await this.apply(uri);
    if (!settings) {
      throw new Error(`${fileName(uri.path)} is not a model`);
    }
    return settings;
  }

  /** Each of these tells whether the user went through with it. */
  async choose(uri: vscode.Uri, key: "device" | "precision"): Promise<boolean> {
    const settings = await this.settings(uri);
    const items = settings[`${key}s`].map((label) => ({
      label,
      description: [PRECISIONS[label] ?? [], label === settings[key] ? "current" : []]
        .flat()
        .join(", "),
    }));
    const title = key === "device" ? "Device to check the model against" : "Precision to run in";
    const picked = await vscode.window.showQuickPick([...items, ...this.reset(uri, key)], {
      title,
    });
    return (
      !!picked && this.keep(uri, { [key]: picked.label === FROM_FILE ? undefined : picked.label })
    );
  }

  async chooseInput(uri: vscode.Uri): Promise<boolean> {
    const { inputNames, input, prompts, steps } = await this.settings(uri);
    const isFor = (name: string) => (entry: string) => entry.startsWith(`${name}=`);
    const give = (given: Choices) => this.keep(uri, { ...NO_INPUT, ...given });
    const giveFile = async (entries: (file: string) => string[]) => {
      const file = await pickFile(uri, "Use as Input");
      return !!file && give({ input: entries(file) });
    };
    const others = (name: string) =>
      inputNames.flatMap((each) => (each === name ? [] : input.filter(isFor(each))));
    const items = [
      ...inputNames.map((name) => ({
        label: `File for ${name}...`,
        description: fileName(input.find(isFor(name)) ?? "an image or .npy"),
        choose: () => giveFile((file) => [...others(name), `${name}=${file}`]),
      })),
      {
        label: "File for all inputs...",
        description: "an .npz, keyed by input name",
        choose: () => giveFile((file) => [file]),
      },
      {
        label: "Text...",
        description: "for a model with a tokenizer.json",
        choose: async () => {
          const prompt = await vscode.window.showInputBox({ title: "Text", value: prompts[0] });
          return !!prompt && give({ prompt });
        },
      },
      {
        label: "Steps...",
        description: `${steps}; a decoder generates a token in each`,
        choose: async () => {
          const count = await askCount("Steps", steps);
          return !!count && this.keep(uri, { steps: count });
        },
      },
      ...this.reset(uri, "input", "prompt", "steps").map((item) => ({
        ...item,
        choose: () => give({ steps: undefined }),
      })),
    ];
    const picked = await vscode.window.showQuickPick(items, { title: "Input to run on" });
    return !!picked && picked.choose();
  }

  async chooseSource(uri: vscode.Uri): Promise<boolean> {
    const source = await pickFile(
      uri,
      "Compare",
      "The model that this one was converted from, or a recorded .npz",
    );
    return !!source && this.keep(uri, { source });
  }

  private chosen(uri: vscode.Uri): Choices {
    return this.memory.get(uri.toString(), {});
  }

  private reset(uri: vscode.Uri, ...keys: (keyof Choices)[]): vscode.QuickPickItem[] {
    return keys.some((key) => this.chosen(uri)[key])
      ? [{ label: FROM_FILE, description: "or to what irlens.toml says" }]
      : [];
  }

  private async keep(uri: vscode.Uri, changed: Choices): Promise<true> {
    const choices = { ...this.chosen(uri), ...changed };
    await this.memory.update(uri.toString(), choices);
    await this.apply(uri, choices);
    this.changes.fire();
    return true;
  }
}

async function pickFile(
  model: vscode.Uri,
  openLabel: string,
  title = openLabel,
): Promise<string | undefined> {
  const defaultUri = vscode.Uri.joinPath(model.with({ scheme: "file" }), "..");
  return (await vscode.window.showOpenDialog({ defaultUri, openLabel, title }))?.[0]?.fsPath;
}

async function askCount(title: string, present: number): Promise<number | undefined> {
  const typed = await vscode.window.showInputBox({
    title,
    value: String(present),
    validateInput: (text) => (/^[1-9]\d*$/.test(text) ? null : "Give a whole number from 1."),
  });
  return typed ? Number(typed) : undefined;
}
